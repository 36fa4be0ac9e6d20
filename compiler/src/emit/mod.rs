//! Writes a plan as a Rust crate: one module for each table, and the plan itself as data.

mod expression;
mod names;
mod passing;
mod row;
mod table;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use sha2::{Digest, Sha256};
use sinkc_runtime::settings::{Form, Piece, Settings, Text, environment_name};
use sinkc_runtime::{Error, Result};

use crate::planner::Planned;
use names::Names;
pub use names::package_name;

pub struct JobCrate {
    /// The runtime's crates that it links, beside the core.
    pub links: BTreeSet<String>,
    /// The files of `src`, by name.
    pub sources: BTreeMap<String, String>,
}

/// `settings` become the binary's defaults, without their secrets.
pub fn emit(planned: &Planned, settings: &Settings) -> Result<JobCrate> {
    let plan = &planned.plan;
    let connectors: BTreeSet<_> = plan
        .databases()
        .map(|database| database.connector.clone())
        .collect();
    let mut sources = BTreeMap::new();
    let (mut names, mut modules) = (Names::reserving(&["lib", "main"]), Vec::new());
    for (index, label) in planned.labels.iter().enumerate() {
        let module = names.snake(label, "table");
        sources.insert(
            format!("{module}.rs"),
            source_file(&table::module(plan, index, &planned.flows[index], &module)?)?,
        );
        modules.push(module);
    }
    let readers = BTreeSet::from_iter(
        plan.tables
            .iter()
            .filter_map(|table| Some(table.files()?.format.reader().to_owned())),
    );
    let value = |name: &String| {
        let (library, own) = (
            format_ident!("sinkc_{name}"),
            names::type_name(&format_ident!("{name}")),
        );
        quote!(&#library::#own)
    };
    let (linked, formats) = (connectors.iter().map(value), readers.iter().map(value));
    let json =
        |json: serde_json::Result<String>| json.map(|json| json + "\n").map_err(Error::failed);
    sources.insert(
        "plan.json".to_owned(),
        json(serde_json::to_string_pretty(plan))?,
    );
    sources.insert(
        "settings.json".to_owned(),
        json(serde_json::to_string_pretty(&without_secrets(settings)))?,
    );
    let hash = hex::encode(&Sha256::digest(json(serde_json::to_string(&sources))?)[..8]);
    // What only the other sinks needed is then left over.
    let leniency = plan
        .verification
        .as_ref()
        .map(|_| quote!(#![allow(unused)]));
    let library = [
        quote!(#![doc = " A job compiled by sinkc. Compiling it again overwrites these files."] #leniency),
        quote!(#(pub mod #modules;)*),
        quote!(
            pub use sinkc_runtime as runtime;
        ),
        quote! {
            pub static PROGRAM: runtime::Program = runtime::Program {
                hash: #hash,
                plan: include_str!("plan.json"),
                settings: include_str!("settings.json"),
                connectors: &[#(#linked),*],
                file_formats: &[#(#formats),*],
                transcoders: &[#(#modules::transcode),*],
            };
        },
    ];
    sources.insert("lib.rs".to_owned(), source_file(&library)?);
    let mut links = &connectors | &readers;
    links.extend(readers.first().map(|_| "file".to_owned()));
    links.extend(
        planned
            .flows
            .iter()
            .any(|flow| !flow.stages.is_empty())
            .then(|| "transform".to_owned()),
    );
    Ok(JobCrate { links, sources })
}

impl JobCrate {
    /// All its files by path, for a package of this name in a workspace that has the runtime.
    pub fn files(&self, package: &str) -> Result<BTreeMap<String, String>> {
        let library = format_ident!("{}", package.replace('-', "_"));
        let main = quote! {
            fn main() -> std::process::ExitCode {
                #library::runtime::main(&#library::PROGRAM)
            }
        };
        let crates = self
            .links
            .iter()
            .map(String::as_str)
            .chain(["runtime"])
            .collect::<BTreeSet<_>>();
        let dependencies: String = crates
            .iter()
            .map(|name| format!("sinkc-{name}.workspace = true\n"))
            .collect();
        let manifest = format!(
            "[package]\nname = \"{package}\"\nversion.workspace = true\nedition.workspace = true\npublish = false\n\n\
             [lib]\ntest = false\ndoctest = false\n\n\
             [[bin]]\nname = \"{package}\"\npath = \"src/main.rs\"\ntest = false\ndoc = false\n\n\
             [dependencies]\n{dependencies}"
        );
        let sources = self
            .sources
            .iter()
            .map(|(name, text)| (format!("src/{name}"), text.clone()));
        Ok(sources
            .chain([
                ("src/main.rs".to_owned(), source_file(&[main])?),
                ("Cargo.toml".to_owned(), manifest),
            ])
            .collect())
    }
}

/// The parts are set apart by blank lines.
fn source_file(parts: &[TokenStream]) -> Result<String> {
    let format = |part: &TokenStream| {
        Ok(prettyplease::unparse(
            &syn::parse2(part.clone()).map_err(Error::failed)?,
        ))
    };
    Ok(parts
        .iter()
        .map(format)
        .collect::<Result<Vec<_>>>()?
        .join("\n"))
}

/// A secret that the job spells out, even in part or as a default, must come from the environment.
pub fn without_secrets(settings: &Settings) -> Settings {
    let mut settings = settings.clone();
    for (name, setting) in settings.iter_mut().filter(|(_, setting)| setting.secret) {
        let is_spelt = |piece: &Piece| match piece {
            Piece::Literal(text)
            | Piece::Variable {
                form: Form::Defaulted(text),
                ..
            } => !text.is_empty(),
            Piece::Variable { .. } => false,
        };
        if setting.text.0.iter().any(is_spelt) {
            setting.text = Text(vec![Piece::Variable {
                variable: environment_name(name),
                form: Form::Required,
            }]);
            setting.base64 = false;
        }
    }
    settings
}
