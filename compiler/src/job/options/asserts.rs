//! The options of the Assert sink.

use super::Section;
use super::Takes::{Any, Block, Blocks, Choice, List, Text};
use super::tables::{SINK, compiled};

#[rustfmt::skip]
pub static ASSERT: Section = Section {
    title: "the Assert sink",
    groups: &[&[compiled("rules", Block, "What must hold.").required()], SINK],
    ignored: &["parallelism", "multi_table_sink_replica"],
};

#[rustfmt::skip]
pub static RULES: Section = Section {
    title: "`rules`",
    groups: &[&[
        compiled("row_rules", Blocks, "`MIN_ROW` and `MAX_ROW`, for each table, before the last commit."),
        compiled("field_rules", Blocks, "Rules for each row."),
        compiled("catalog_table_rule", Block, "`primary_key_rule`, `constraint_key_rule`, `column_rule` and `table_identifier_rule`, checked when the job is compiled."),
        compiled("table-names", List, "All the tables that it must get."),
        compiled("tables_configs", Blocks, "`row_rules`, `field_rules` and `catalog_table_rule` for single tables."),
        compiled("table_path", Text, "The table that an entry of `tables_configs` is for."),
    ]],
    ignored: &[],
};

#[rustfmt::skip]
pub static FIELD_RULE: Section = Section {
    title: "an entry of `field_rules`",
    groups: &[&[
        compiled("field_name", Text, "The column.").required(),
        compiled("field_type", Any, "The kind of type that it must have."),
        compiled("field_value", Blocks, "Rules for its values. A NULL value breaks every rule except `NULL`."),
    ]],
    ignored: &[],
};

#[rustfmt::skip]
pub static VALUE_RULE: Section = Section {
    title: "an entry of `row_rules` or `field_value`",
    groups: &[&[
        compiled("rule_type", Choice(&["NULL", "NOT_NULL", "MIN", "MAX", "MIN_LENGTH", "MAX_LENGTH", "MIN_ROW", "MAX_ROW"]), "What it checks."),
        compiled("rule_value", Text, "The bound. A value may equal it."),
        compiled("equals_to", Any, "The one value that is allowed."),
    ]],
    ignored: &[],
};
