-- Describes all but the columns of the table in `wanted`.
-- It runs for each of a job's tables. `= ANY` has it use a catalog's index, where a join would scan.
, all_constraints AS (
    SELECT k.*, ARRAY(
               SELECT attname FROM unnest(conkey) WITH ORDINALITY u (number, place)
               JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY place) AS names,
           ARRAY(
               SELECT attname FROM unnest(confkey) WITH ORDINALITY u (number, place)
               JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place) AS parent_names
    FROM pg_constraint k WHERE conrelid = ANY (ARRAY(SELECT member FROM family))
    AND CASE contype WHEN 'f' THEN coalesce(to_jsonb(k) ->> 'conparentid', '0') = '0' ELSE contype <> 'n' END
), constraints AS (
    SELECT k.* FROM all_constraints k JOIN wanted ON conrelid = relation
), family (member) AS (
    SELECT relation FROM wanted
  UNION
    SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member
), ancestors (ancestor) AS (
    SELECT inhparent FROM all_constraints JOIN pg_inherits ON inhrelid = confrelid
  UNION
    SELECT inhparent FROM ancestors JOIN pg_inherits ON inhrelid = ancestor
), interceptors (name, events, enabled) AS (
    -- The bits of a trigger's type are 4 for an insert, 8 for a delete and 16 for an update.
    SELECT 'the trigger ' || tgname, tgtype::int, tgenabled::text FROM pg_trigger
    WHERE tgrelid = ANY (ARRAY(SELECT member FROM family)) AND NOT tgisinternal
  UNION
    SELECT 'the rule ' || rulename, CASE ev_type WHEN '2' THEN 16 WHEN '3' THEN 4 ELSE 8 END, ev_enabled::text
    FROM pg_rewrite JOIN wanted ON ev_class = relation WHERE ev_type <> '1'
  UNION
    -- An insert or an upsert that a policy forbids fails, but a delete passes over hidden rows.
    SELECT 'its row security', 8, 'A' FROM wanted WHERE row_security_active(relation)
  UNION
    SELECT CASE relkind WHEN 'v' THEN 'the view ' ELSE 'the foreign table ' END || relname, 28, 'A'
    FROM pg_class c WHERE c.oid = ANY (ARRAY(SELECT member FROM family)) AND relkind IN ('v', 'f')
), indexes AS (
    SELECT relname, indisunique, indimmediate, keys.*, substr(text, position(prefix IN text) + length(prefix)) AS method_on,
           NOT EXISTS (SELECT 1 FROM pg_depend
                       WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refclassid IN (
                           'pg_proc'::regclass, 'pg_opclass'::regclass, 'pg_operator'::regclass, 'pg_ts_config'::regclass)
           ) AS is_portable
    FROM pg_index i JOIN wanted ON indrelid = relation JOIN pg_class c ON c.oid = indexrelid,
    pg_get_indexdef(indexrelid) text, concat(indrelid::regclass, ' USING ') prefix, LATERAL (
        SELECT CASE WHEN indexprs IS NULL THEN array_agg(attname ORDER BY place) END AS names,
               array_agg(attname ORDER BY place) FILTER (WHERE indoption[place] & 1 = 1) AS descending,
               'btree (' || string_agg(quote_ident(attname)
                   || CASE WHEN indoption[place] & 1 = 1 THEN ' DESC' ELSE '' END, ', ' ORDER BY place) || ')' AS plain
        FROM generate_series(0, coalesce((to_jsonb(i) ->> 'indnkeyatts')::int, indnatts) - 1) place
        JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place]
    ) keys
    WHERE indisvalid AND NOT indisprimary AND NOT indisexclusion
)
SELECT json_strip_nulls(json_build_object(
    'estimated_rows', CASE WHEN reltuples > 0 THEN reltuples::bigint END,
    'needs_insert', relkind = 'v' OR relhasrules OR relrowsecurity,
    'has_heirs', relkind = 'r' AND (SELECT count(*) > 1 FROM family),
    'members', ARRAY(
        SELECT json_build_object('database', current_database(), 'schema', mn.nspname, 'table', m.relname)
        FROM family JOIN pg_class m ON m.oid = member JOIN pg_namespace mn ON mn.oid = m.relnamespace
        WHERE member <> relation),
    'member_keys', ARRAY(
    SELECT json_build_array(
      json_build_object('database', current_database(), 'schema', mn.nspname, 'table', m.relname),
      json_build_object(
        'name', conname, 'columns', names, 'parent_columns', parent_names,
        'parent', json_build_object('database', current_database(), 'schema', pn.nspname, 'table', p.relname)))
    FROM all_constraints JOIN pg_class m ON m.oid = conrelid JOIN pg_namespace mn ON mn.oid = m.relnamespace
    JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
    WHERE conrelid <> relation),
    'partitioned_parents', ARRAY(
    SELECT json_build_object('database', current_database(), 'schema', pn.nspname, 'table', p.relname)
    FROM ancestors JOIN pg_class p ON p.oid = ancestor JOIN pg_namespace pn ON pn.oid = p.relnamespace),
    'primary_key_name', (SELECT conname FROM constraints WHERE contype = 'p'),
    'has_passive_keys', NOT EXISTS (
        SELECT 1 FROM constraints WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))),
    'has_deferrable_primary_key', EXISTS (SELECT 1 FROM constraints WHERE contype = 'p' AND condeferrable),
    'loose_columns', ARRAY(
        SELECT attname FROM pg_attribute WHERE attrelid = relation AND attcollation > 100
        AND (SELECT to_jsonb(k) ->> 'collisdeterministic' FROM pg_collation k WHERE k.oid = attcollation) = 'false'),
    'interceptors', ARRAY(
        SELECT json_build_object(
            'name', name, 'on_insert', events & 4 > 0, 'on_delete', events & 8 > 0, 'on_update', events & 16 > 0,
            'can_be_skipped', enabled = 'O', 'is_for_replicas', enabled = 'R')
        FROM interceptors WHERE enabled <> 'D' ORDER BY name),
    'table', json_build_object(
        'name', json_build_object('database', current_database(), 'schema', nspname, 'table', relname),
        'comment', obj_description(c.oid, 'pg_class'),
        'primary_key', (SELECT names FROM constraints WHERE contype = 'p'),
        'other_objects', (
            SELECT json_agg('the constraint ' || conname ORDER BY conname) FROM constraints WHERE contype IN ('c', 'x')),
        'indexes', (
            SELECT json_agg(json_build_object(
                'name', relname, 'columns', CASE WHEN is_portable THEN names END,
                'unique', indisunique, 'deferrable', NOT indimmediate, 'descending', descending,
                -- Extra columns and storage options do not keep a unique index from being a key.
                'native', CASE WHEN is_portable AND plain IS DISTINCT FROM CASE
                    WHEN indisunique THEN regexp_replace(method_on, ' (INCLUDE|WITH) \([^)]*\)', '', 'g')
                    ELSE method_on END THEN method_on END
            ) ORDER BY relname) FROM indexes),
        'foreign_keys', (
            SELECT json_agg(json_build_object(
                'name', conname, 'columns', names, 'parent_columns', parent_names,
                'parent', json_build_object('database', current_database(), 'schema', pn.nspname, 'table', p.relname)
            ) ORDER BY conname)
            FROM constraints JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace))
))
FROM wanted JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
