-- Describes the columns listed in `wanted`, and the user types they need. It runs on 9.5 and later,
-- so newer catalog fields are read through to_jsonb.
, walk (place, type, modifier, depth, in_array) AS (
    SELECT place, type, modifier, 0, false FROM wanted
  UNION ALL
    SELECT place, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
           CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, depth + 1, in_array OR typtype <> 'd'
    FROM walk JOIN pg_type t ON t.oid = type
    WHERE typtype = 'd' OR typelem <> 0 AND typarray = 0
), needed (type, depth) AS (
    -- Lower ids are built in.
    SELECT type, 0 FROM wanted WHERE type >= 16384
  UNION
    SELECT part, depth + 1
    FROM needed JOIN pg_type t ON t.oid = type, LATERAL (
        SELECT typbasetype UNION SELECT typelem
        UNION SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
        UNION SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
        UNION SELECT rngtypid FROM pg_range r WHERE to_jsonb(r) ->> 'rngmultitypid' = t.oid::text
    ) parts (part)
    WHERE part >= 16384
), described AS (
    SELECT place, name, format_type(type, modifier) AS native, attnotnull,
           coalesce(to_jsonb(a) ->> 'attidentity', '') AS identity,
           coalesce(to_jsonb(a) ->> 'attgenerated', '') <> '' AS generated,
           col_description(relation, number) AS comment,
           pg_get_expr(adbin, adrelid) AS expression,
           EXISTS (SELECT 1 FROM pg_depend
                   WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND deptype = 'n'
                     AND refclassid <> 'pg_type'::regclass) AS is_dependent,
           (SELECT collname FROM pg_collation c
            WHERE c.oid = attcollation AND attcollation <> typcollation) AS collation_name,
           (SELECT CASE typtype WHEN 'e' THEN 'text' ELSE format_type(type, modifier) END
                   || CASE WHEN in_array THEN '[]' ELSE '' END
            FROM walk JOIN pg_type t ON t.oid = type
            WHERE place = w.place ORDER BY depth DESC LIMIT 1) AS base,
           (SELECT format_type(type, -1) FROM walk
            WHERE place = w.place AND NOT in_array ORDER BY depth DESC LIMIT 1) AS bare
    FROM wanted w
    JOIN pg_type t ON t.oid = type
    LEFT JOIN pg_attribute a ON attrelid = relation AND attnum = number
    LEFT JOIN pg_attrdef d ON adrelid = relation AND adnum = number
), defined AS (
    SELECT depth, format_type(t.oid, NULL) AS name, nspname, coalesce(
        (SELECT format('CREATE EXTENSION IF NOT EXISTS %I SCHEMA %I', extname, nspname)
         FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
         WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e'),
        CASE typtype
        WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', format_type(t.oid, NULL),
            (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
             FROM pg_enum WHERE enumtypid = t.oid))
        WHEN 'd' THEN format('CREATE DOMAIN %s AS %s%s%s', format_type(t.oid, NULL),
            format_type(typbasetype, typtypmod), CASE WHEN typnotnull THEN ' NOT NULL' END,
            (SELECT string_agg(' ' || regexp_replace(pg_get_constraintdef(c.oid), ' NOT VALID$', ''), '' ORDER BY conname)
             FROM pg_constraint c WHERE contypid = t.oid AND contype = 'c'))
        WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', format_type(t.oid, NULL),
            (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped))
        WHEN 'r' THEN format('CREATE TYPE %s AS RANGE (SUBTYPE = %s)', format_type(t.oid, NULL),
            (SELECT format_type(rngsubtype, NULL) FROM pg_range WHERE rngtypid = t.oid))
        END) AS definition
    FROM (SELECT type, max(depth) AS depth FROM needed GROUP BY type) deepest
    JOIN pg_type t ON t.oid = type
    JOIN pg_namespace n ON n.oid = typnamespace
    WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND NOT (typelem <> 0 AND typarray = 0)
)
SELECT json_strip_nulls(json_build_object(
    'columns', json_agg(json_build_object(
        'name', name, 'type', native, 'base', nullif(base, native), 'not_null', attnotnull,
        'collation', collation_name, 'generated', generated, 'comment', comment,
        'auto_increment', identity <> '' OR expression LIKE 'nextval(%',
        'default', CASE WHEN NOT generated AND expression !~ '^(nextval\(|NULL::)' THEN json_build_object(
            CASE WHEN is_dependent THEN 'dependent' ELSE 'expression' END, expression) END
    ) ORDER BY place),
    'casts', json_agg(bare ORDER BY place),
    'identity_columns', json_agg(name) FILTER (WHERE identity = 'a'),
    'user_types', (
        SELECT json_agg(json_build_object('name', name, 'schema', nspname, 'definition', definition)
                        ORDER BY depth DESC, name)
        FROM defined WHERE definition IS NOT NULL)
)) FROM described
