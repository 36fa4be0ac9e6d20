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
        };
        Self {
            name,
            fields: columns.map(field).collect(),
            is_computed,
            methods: Vec::new(),
        }
    }

    /// The same row with some columns left undecoded, and a way to make it of this one.
    pub fn passing(&self, passed: &[bool]) -> Self {
        let fields = self.fields.iter().zip(passed);
        let fields = Vec::from_iter(fields.map(|(field, &is_passed)| Field {
            is_passed,
            ..field.clone()
        }));
        let values = fields.iter().map(
            |Field {
                 name, is_passed, ..
             }| {
                let wrapped = is_passed.then(|| quote!(.map(sql::Passed::Value)));
                quote!(#name: row.#name #wrapped)
            },
        );
        let ty = self.ty(true);
        Self {
            name: format_ident!("{}Input", self.name),
            methods: vec![quote!(fn of(row: &#ty) -> Self { Self { #(#values),* } })],
            fields,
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

    pub fn definition(&self) -> [TokenStream; 2] {
        let (ty, methods) = (self.ty(true), &self.methods);
        let (names, types) = (
            self.fields.iter().map(|field| &field.name),
            self.fields.iter().map(Field::rust),
        );
        let lifetime = self.borrows().then(|| quote!(<'a>));
        let about = if self.is_computed {
            " A row as a transform leaves it."
        } else {
            " One row. `None` is NULL."
        };
        [
            quote! {
                #[doc = #about]
                #[derive(Debug, Clone, Copy, Default, PartialEq)]
                pub struct #ty { #(pub #names: Option<#types>),* }
            },
            quote!(impl #lifetime #ty { #(#methods)* }),
        ]
    }
}

fn module_of(format: &CellFormat) -> TokenStream {
    let path = format
        .module
        .split("::")
        .map(|part| format_ident!("{part}"));
    quote!(#(#path)::*)
}
