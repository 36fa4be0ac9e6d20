//! The struct of a row, as a source gives it or a transform does.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use sinkc_model::plan::SourceColumn;
use sinkc_model::schema::Type;
use sinkc_model::transcode::CellFormat;

use super::names::Names;
use super::types::rust_type;

pub struct Row {
    pub name: Ident,
    pub fields: Vec<Field>,
    /// What its struct's comment says.
    about: &'static str,
    /// It is a transform's, so an error must bring its column's name.
    is_computed: bool,
    pub methods: Vec<TokenStream>,
}

#[derive(Clone)]
pub struct Field {
    pub column: String,
    pub name: Ident,
    pub ty: Type,
    /// It stays in the source's format.
    pub is_passed: bool,
    /// It is NOT NULL in a program's own rows.
    pub is_required: bool,
}

impl Field {
    fn rust(&self) -> TokenStream {
        let rust = rust_type(&self.ty).tokens;
        match self.is_passed {
            true => quote!(sql::Passed<'a, #rust>),
            false => rust,
        }
    }

    fn reader(&self) -> TokenStream {
        let function = format_ident!("{}", self.ty.reader());
        match self.is_passed {
            true => quote!(sql::Passed::read),
            false => quote!(decode::#function),
        }
    }

    fn writer(&self, ty: &Type) -> TokenStream {
        let function = format_ident!("{}", ty.writer());
        match self.is_passed {
            true => quote!(sql::Passed::or(encode::#function)),
            false => quote!(encode::#function),
        }
    }
}

impl Row {
    pub fn new<'a>(
        name: Ident,
        columns: impl Iterator<Item = (&'a String, &'a Type)>,
        is_computed: bool,
    ) -> Self {
        let mut names = Names::reserving(&[]);
        let field = |(column, ty): (&String, &Type)| Field {
            column: column.clone(),
            name: names.snake(column, "column"),
            ty: ty.clone(),
            is_passed: false,
            is_required: false,
        };
        Self {
            name,
            fields: columns.map(field).collect(),
            about: if is_computed {
                " A row as a transform leaves it."
            } else {
                " One row. `None` is NULL."
            },
            is_computed,
            methods: Vec::new(),
        }
    }

    /// The same row as it is read, and a way to make it of this one. `passed` says which columns stay undecoded.
    pub fn input(&self, passed: &[bool]) -> Self {
        let fields = self.fields.iter().zip(passed);
        let values = fields.clone().map(
            |(
                Field {
                    name, is_required, ..
                },
                is_passed,
            )| match (is_required, is_passed) {
                (true, true) => quote!(#name: Some(sql::Passed::Value(row.#name))),
                (true, false) => quote!(#name: Some(row.#name)),
                (false, true) => quote!(#name: row.#name.map(sql::Passed::Value)),
                (false, false) => quote!(#name: row.#name),
            },
        );
        let fields = fields
            .map(|(field, &is_passed)| Field {
                is_passed,
                is_required: false,
                ..field.clone()
            })
            .collect();
        let ty = self.ty(true);
        Self {
            name: format_ident!("{}Input", self.name),
            methods: vec![quote!(fn of(row: &#ty) -> Self { Self { #(#values),* } })],
            fields,
            about: " A row as the source gives it. A log may have only the key of an old row, so any column may be `None`.",
            is_computed: false,
        }
    }

    pub fn field(&self, column: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.column == column)
    }

    pub fn borrows(&self) -> bool {
        self.fields
            .iter()
            .any(|field| field.rust().to_string().contains('\''))
    }

    /// Its type, with the lifetime `'a` or an elided one.
    pub fn ty(&self, is_named: bool) -> TokenStream {
        let (name, lifetime) = (
            &self.name,
            if is_named { quote!(<'a>) } else { quote!(<'_>) },
        );
        let lifetime = self.borrows().then_some(lifetime);
        quote!(#name #lifetime)
    }

    pub fn add_reader(&mut self, source: &CellFormat) {
        let (format, names) = (
            module_of(source),
            self.fields.iter().map(|field| &field.name),
        );
        let reads = self.fields.iter().map(Field::reader);
        let is_decoded = self.fields.iter().any(|field| !field.is_passed);
        let import = is_decoded.then(|| quote!(use #format::decode;));
        let row = if self.borrows() {
            quote!(Row<'a>)
        } else {
            quote!(Row<'_>)
        };
        self.methods.push(quote! {
            /// Decodes a row of the source.
            pub fn read(row: #row) -> Result<Self, CellError> {
                #import
                let mut cells = row.cells();
                Ok(Self { #(#names: cells.read(#reads)?),* })
            }
        });
    }

    /// `columns` are those of the target.
    pub fn add_writer(&mut self, method: &Ident, format: &CellFormat, columns: &[SourceColumn]) {
        let format = module_of(format);
        let width = Literal::usize_unsuffixed(self.fields.len());
        let named = self.is_computed.then(|| quote!(.map_err(Self::blame)));
        let writes = self.fields.iter().zip(columns).map(|(field, column)| {
            let (name, writer) = (&field.name, field.writer(&column.ty));
            quote!(cells.write(self.#name, #writer) #named?;)
        });
        let columns = self.fields.iter().map(|field| &field.column);
        let blame =
            quote!(fn blame(error: CellError) -> CellError { error.among(&[#(#columns),*]) });
        let method = quote! {
            fn #method(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
                use #format::encode;
                let mut cells = batch.begin_row(#width);
                #(#writes)*
                cells.finish(op);
                Ok(())
            }
        };
        if self.is_computed
            && !self
                .methods
                .iter()
                .any(|own| own.to_string() == blame.to_string())
        {
            self.methods.push(blame);
        }
        self.methods.push(method);
    }

    /// How `query_as` reads it. Bits and untyped values have no text that they could borrow from.
    pub fn sqlx_reader(&self) -> Option<TokenStream> {
        let (name, columns) = (&self.name, self.fields.iter().map(|field| &field.column));
        let reads = self.fields.iter().map(|field| {
            let (name, reader) = (&field.name, field.reader());
            if field.is_required {
                quote!(#name: cells.require(#reader)?)
            } else {
                quote!(#name: cells.read(#reader)?)
            }
        });
        let (elided, named) = (self.ty(false), self.ty(true));
        let has_text = |field: &Field| !matches!(field.ty, Type::Bits { .. } | Type::Any);
        self.fields.iter().all(has_text).then(|| {
            quote! {
                #[cfg(feature = "sqlx")]
                impl sinkc_sqlx::FromCells for #elided {
                    type Borrowed<'a> = #named;
                    const COLUMNS: &'static [&'static str] = &[#(#columns),*];
                    fn from_cells(row: Row<'_>) -> Result<Self::Borrowed<'_>, CellError> {
                        use sinkc_runtime::value::text::decode;
                        let mut cells = row.cells();
                        Ok(#name { #(#reads),* })
                    }
                }
            }
        })
    }

    pub fn definition(&self) -> Vec<TokenStream> {
        let (ty, about, methods) = (self.ty(true), self.about, &self.methods);
        let fields = self.fields.iter().map(|field| {
            let (name, rust) = (&field.name, field.rust());
            if field.is_required {
                quote!(pub #name: #rust)
            } else {
                quote!(pub #name: Option<#rust>)
            }
        });
        // A default would let a program leave a key out.
        let default =
            (!self.fields.iter().any(|field| field.is_required)).then(|| quote!(Default,));
        let lifetime = self.borrows().then(|| quote!(<'a>));
        let mut parts = vec![quote! {
            #[doc = #about]
            #[derive(Debug, Clone, Copy, #default PartialEq)]
            pub struct #ty { #(#fields),* }
        }];
        parts.extend((!methods.is_empty()).then(|| quote!(impl #lifetime #ty { #(#methods)* })));
        parts
    }
}

fn module_of(format: &CellFormat) -> TokenStream {
    let path = format
        .module
        .split("::")
        .map(|part| format_ident!("{part}"));
    quote!(#(#path)::*)
}
