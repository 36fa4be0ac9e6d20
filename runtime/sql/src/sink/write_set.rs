//! Which of a log's changes depend on each other in the target: those that share a key, a unique
//! value or a foreign key. Where a value is unknown, or has several spellings, a claim covers more.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;
use std::ops::Range;

use sinkc_connector::claim::Claim;
use sinkc_model::rows::{Batch, Op, Row};
use sinkc_model::schema::{ForeignKey, TableName, Type};
use sinkc_model::sql::{Binding, Family};

use super::database::SinkDatabase;
use super::table::SinkTable;
use crate::checks::keys::proof::Equality;
use crate::mapping::Method;

/// What a claim is on. A number names a constraint.
#[derive(Hash)]
enum Subject {
    Value(usize, u64),
    /// The table's unique values, of which a change may free one that the log does not show.
    AnyUniqueValue(usize),
    /// The rows that the foreign key points at, one of which a child may have left.
    AnyParent(usize),
    /// The gaps that InnoDB locks to check the foreign key: in the child's index when a parent goes,
    /// and in the parent's index when it looks one up.
    Gaps(usize),
    /// All the tables that foreign keys tie together.
    Everything,
}

/// A constraint's columns in one table, without those whose cells may differ for equal values.
struct Columns {
    constraint: usize,
    places: Vec<usize>,
}

impl Columns {
    /// `None` for a NULL, which may also be a value that the log lacks.
    fn value(&self, row: Row<'_>) -> Option<Subject> {
        let mut hasher = DefaultHasher::new();
        for at in &self.places {
            row.cell(*at)?.hash(&mut hasher);
        }
        Some(Subject::Value(self.constraint, hasher.finish()))
    }
}

/// How one table's changes are turned into claims.
pub struct WriteSet {
    /// Without columns, all the table's changes conflict.
    key: Columns,
    unique_keys: Vec<Columns>,
    /// Its foreign keys to the sink's tables.
    as_child: Vec<Columns>,
    /// Those that point at it.
    as_parent: Vec<Columns>,
    /// The whole key, which a change must alter to take a parent away. `None` if any update may.
    referred_key: Option<Vec<usize>>,
    /// Taking a row away may change rows of other tables.
    cascades: bool,
    is_related: bool,
    locks_gaps: bool,
}

impl WriteSet {
    /// One for each target. `None` if a change may do more than its table's constraints tell.
    pub fn of_all(sink: &SinkDatabase) -> Option<Vec<Self>> {
        let (targets, database) = (&sink.targets, &sink.jdbc.database);
        let is_plain = |own: &SinkTable| {
            own.mapping.query.is_none()
                && own.interceptors.is_empty()
                && own.member_keys.is_empty()
                && own.partitioned_parents.is_empty()
        };
        if database.profile.is_some() || !targets.iter().all(is_plain) {
            return None;
        }
        let (locks_gaps, mut numbers) = (database.syntax.family == Family::Mysql, targets.len()..);
        let named = |name: &TableName| {
            Vec::from_iter((0..targets.len()).filter(|at| targets[*at].mapping.name == *name))
        };
        let mut all = Vec::from_iter(
            targets
                .iter()
                .map(|own| Self::new(own, named(&own.mapping.name)[0], locks_gaps, &mut numbers)),
        );
        let mut has_outsiders = false;
        for (child, table) in targets.iter().enumerate() {
            for key in &table.foreign_keys {
                let parents = named(&key.parent);
                has_outsiders |= parents.is_empty();
                for (parent, constraint) in parents.into_iter().zip(&mut numbers) {
                    let other = &targets[parent];
                    let is_in_key = |name: &String| {
                        other
                            .place_of(name)
                            .is_some_and(|at| other.mapping.plan.key.contains(&at))
                    };
                    // A log may lack the old values of other columns.
                    let is_to_key = key.parent_columns.iter().all(is_in_key);
                    let (own, theirs) = comparable(table, key, other).filter(|_| is_to_key).unzip();
                    all[child].as_child.push(Columns {
                        constraint,
                        places: own,
                    });
                    let parent = &mut all[parent];
                    parent.as_parent.push(Columns {
                        constraint,
                        places: theirs,
                    });
                    parent.referred_key.take_if(|_| !is_to_key);
                    parent.cascades |= !table.has_passive_keys;
                }
            }
        }
        // A cascade may reach a target through a table that the job does not write.
        for (own, _) in all
            .iter_mut()
            .zip(targets)
            .filter(|own| has_outsiders && own.1.is_referred_to)
        {
            (own.cascades, own.referred_key) = (true, None);
        }
        Some(all)
    }

    /// `number` is the same for all that share a table, and `numbers` has unused ones.
    fn new(
        table: &SinkTable,
        number: usize,
        locks_gaps: bool,
        numbers: &mut impl Iterator<Item = usize>,
    ) -> Self {
        let mapping = &table.mapping;
        let exact = |places: &mut dyn Iterator<Item = usize>| {
            Vec::from_iter(places.filter(|at| table.is_exact(*at)))
        };
        let mut unique_keys = Vec::new();
        for (names, constraint) in table
            .unique_keys
            .iter()
            .zip(numbers)
            .filter(|_| table.has_other_unique_keys)
        {
            let places = exact(&mut names.iter().filter_map(|name| table.place_of(name)));
            unique_keys.push(Columns { constraint, places });
        }
        // Anything else scans, or might take a neighbour's change for a bad row.
        let touches_one_row = table.path.method == Method::Upsert
            && table.key_check.is_none()
            && !mapping.is_shared
            && mapping.error_table.is_none()
            && !(locks_gaps && table.has_other_unique_keys);
        Self {
            key: Columns {
                constraint: number,
                places: exact(&mut mapping.plan.key.iter().copied().filter(|_| touches_one_row)),
            },
            unique_keys,
            as_child: Vec::new(),
            as_parent: Vec::new(),
            referred_key: Some(mapping.plan.key.clone()),
            cascades: false,
            is_related: table.is_referred_to || !table.foreign_keys.is_empty(),
            locks_gaps,
        }
    }

    pub fn add_claims(&self, batch: &Batch, rows: Range<usize>, claims: &mut Vec<Claim>) {
        let change = Change::new(batch, rows);
        let keys = [&self.key].into_iter().chain(&self.unique_keys);
        claims.extend(
            keys.flat_map(|own| change.values(own))
                .map(Claim::exclusive),
        );
        if !self.unique_keys.is_empty() {
            let any = || Subject::AnyUniqueValue(self.key.constraint);
            claims.push(Claim::needs(any()));
            if self
                .unique_keys
                .iter()
                .any(|own| change.hides_old(own) || change.hides_new(own))
            {
                claims.push(Claim::affects(any()));
            }
        }
        if self.is_related {
            self.add_foreign_keys(&change, claims);
        }
    }

    fn add_foreign_keys(&self, change: &Change<'_>, claims: &mut Vec<Claim>) {
        for own in &self.as_child {
            claims.extend(change.values(own).map(Claim::needs));
            if change.hides_old(own) {
                claims.push(Claim::needs(Subject::AnyParent(own.constraint)));
            }
            if self.locks_gaps {
                claims.push(Claim::needs(Subject::Gaps(own.constraint)).unordered());
            }
        }
        let removes = change.removes(self.referred_key.as_deref());
        for own in &self.as_parent {
            claims.extend(change.values(own).map(Claim::affects));
            if removes {
                claims.push(Claim::affects(Subject::AnyParent(own.constraint)));
            }
            if removes || change.is_insert() {
                claims.push(Claim::affects(Subject::Gaps(own.constraint)).unordered());
            }
        }
        claims.push(Claim::needs(Subject::Everything));
        let mut keys = self.as_child.iter().chain(&self.as_parent);
        if removes && self.cascades || keys.any(|own| change.hides_new(own)) {
            claims.push(Claim::affects(Subject::Everything));
        }
    }
}

struct Change<'a> {
    old: Option<Row<'a>>,
    new: Option<Row<'a>>,
}

impl<'a> Change<'a> {
    fn new(batch: &'a Batch, rows: Range<usize>) -> Self {
        let is_old = |row: &Row<'_>| matches!(row.op, Op::Delete | Op::UpdateBefore);
        Self {
            old: Some(batch.row(rows.start)).filter(is_old),
            new: Some(batch.row(rows.end - 1)).filter(|row| !is_old(row)),
        }
    }

    fn is_insert(&self) -> bool {
        self.new.is_some_and(|row| row.op == Op::Insert)
    }

    fn values(&self, columns: &Columns) -> impl Iterator<Item = Subject> {
        self.old
            .into_iter()
            .chain(self.new)
            .filter_map(|row| columns.value(row))
    }

    fn hides_old(&self, columns: &Columns) -> bool {
        !self.is_insert() && self.old.and_then(|row| columns.value(row)).is_none()
    }

    fn hides_new(&self, columns: &Columns) -> bool {
        let patch = self.new.filter(|row| row.op == Op::Patch);
        patch.is_some_and(|row| row.unchanged().any(|at| columns.places.contains(&at)))
    }

    fn removes(&self, key: Option<&[usize]>) -> bool {
        match (self.old, self.new, key) {
            (Some(old), Some(new), Some(key)) => {
                key.iter().any(|at| old.cell(*at) != new.cell(*at))
            }
            (None, Some(_), Some(_)) => false,
            _ => !self.is_insert(),
        }
    }
}

/// The places in child and parent of those of the key's columns whose cells can be compared.
fn comparable(
    child: &SinkTable,
    key: &ForeignKey,
    parent: &SinkTable,
) -> impl Iterator<Item = (usize, usize)> {
    let pairs = key.columns.iter().zip(&key.parent_columns);
    let places = pairs.filter_map(|(own, other)| child.place_of(own).zip(parent.place_of(other)));
    places.filter(|(own, other)| {
        let is_alike = match (&child.columns[*own].ty, &parent.columns[*other].ty) {
            (Type::Text(_), Type::Text(_)) => true,
            (own, other) => own == other,
        };
        is_alike && child.is_exact(*own) && parent.is_exact(*other)
    })
}

impl SinkTable {
    fn place_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|own| own.name == column)
    }

    /// Whether two cells of the column are equal whenever their stored values are.
    fn is_exact(&self, at: usize) -> bool {
        let column @ Binding { ty, .. } = &self.columns[at];
        let keeps_type = match (ty, column.target_type()) {
            (Type::Bytes(_), Some(target)) => ty == target,
            (Type::Int { .. } | Type::Uuid | Type::Date | Type::Text(_), Some(target)) => {
                discriminant(ty) == discriminant(target)
            }
            _ => false,
        };
        keeps_type && column.is_written() && self.equalities[at] == Equality::Exact
    }
}
