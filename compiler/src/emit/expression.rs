//! An expression as Rust, in which `row` is the input and `scope` holds what is computed.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use sinkc_model::schema::Type;
use sinkc_model::{Error, Result};

use super::row::Row;
use super::types::rust_type;
use crate::transform::expr::{Class, Expr, Node};

/// Writes the expressions on one kind of row.
pub struct Writer<'a>(pub &'a Row);

fn code(text: &str) -> Result<TokenStream> {
    text.parse().map_err(Error::failed)
}

impl Writer<'_> {
    pub fn field(&self, column: &str) -> Result<TokenStream> {
        let found = self.0.field(column);
        let name = &found
            .ok_or_else(|| Error::failed(format!("the plan has lost the column {column}")))?
            .name;
        Ok(quote!(row.#name))
    }

    /// What a row's field is set to.
    pub fn stored(&self, name: &str, expr: &Expr) -> Result<TokenStream> {
        if let Node::Column(column) = &expr.node {
            return self.field(column);
        }
        let value = self.value(expr)?;
        let stored = match (expr.class(), expr.ty.writer()) {
            (Class::Exact, _) => quote!(sql::cast::exact_to_decimal(scope, #value)),
            (_, "i16" | "i32") => quote!(sql::cast::narrow(#value)),
            (_, "f32") => quote!(sql::cast::to_single(#value)),
            _ => self.result(expr)?,
        };
        Ok(quote!(sql::column(#name, || #stored)?))
    }

    /// As a `Sql<T>`.
    pub fn result(&self, expr: &Expr) -> Result<TokenStream> {
        Ok(match &expr.node {
            Node::Column(column) => {
                let field = self.field(column)?;
                match loader(&expr.ty) {
                    Some(load) => quote!(#load(sql::given(#field)?)),
                    None => quote!(sql::given(#field)),
                }
            }
            Node::Null => {
                let ty = computing_type(&expr.ty)?;
                quote!(sql::logic::null::<#ty>())
            }
            Node::Call(function, arguments) => {
                let (function, arguments) = (code(function)?, self.values(arguments)?);
                quote!(sql::#function(#(#arguments),*))
            }
            Node::Case(arms, otherwise) => {
                let arm = |[condition, result]: &[Expr; 2]| {
                    let (condition, result) = (self.result(condition)?, self.result(result)?);
                    Ok(quote!(if sql::holds(|| #condition)? { #result } else))
                };
                let (arms, otherwise) = (
                    arms.iter().map(arm).collect::<Result<Vec<_>>>()?,
                    self.result(otherwise)?,
                );
                quote!(#(#arms)* { #otherwise })
            }
            _ => {
                let value = self.value(expr)?;
                quote!(sql::logic::known(#value))
            }
        })
    }

    fn values(&self, all: &[Expr]) -> Result<Vec<TokenStream>> {
        all.iter().map(|expr| self.value(expr)).collect()
    }

    /// As a `T`. A NULL or an error leaves the closure that it is in.
    fn value(&self, expr: &Expr) -> Result<TokenStream> {
        Ok(match &expr.node {
            Node::Text(text) => quote!(#text),
            Node::Int(number) => code(&format!("{number}_i64"))?,
            Node::Constant(rust) => code(rust)?,
            Node::Setting(index, _) => {
                let index = Literal::usize_unsuffixed(*index);
                quote!(scope.literal(#index))
            }
            Node::List(items) => {
                let items = self.values(items)?;
                quote!(&[#(#items),*])
            }
            Node::Lazy(inner) => {
                let inner = self.result(inner)?;
                quote!(|| #inner)
            }
            Node::Nullable(inner) => match &inner.node {
                Node::Column(column)
                    if loader(&inner.ty).is_none() || matches!(expr.ty, Type::Opaque) =>
                {
                    self.field(column)?
                }
                Node::Text(_) | Node::Int(_) | Node::Constant(_) | Node::Setting(..) => {
                    let value = self.value(inner)?;
                    quote!(Some(#value))
                }
                _ => {
                    let inner = self.result(inner)?;
                    quote!(sql::nullable(|| #inner)?)
                }
            },
            Node::Case(..) => {
                let result = self.result(expr)?;
                quote!((#result)?)
            }
            Node::Column(_) | Node::Null | Node::Call(..) => {
                let result = self.result(expr)?;
                quote!(#result?)
            }
        })
    }
}

/// The function that gives a field the form that expressions compute with.
fn loader(ty: &Type) -> Option<TokenStream> {
    Some(match ty.writer() {
        "i16" | "i32" => quote!(sql::cast::widen::<_, i64>),
        "f32" => quote!(sql::cast::widen::<_, f64>),
        "u64" => quote!(sql::cast::int_to_exact),
        "decimal" => quote!(sql::Exact::of),
        _ => return None,
    })
}

fn computing_type(ty: &Type) -> Result<TokenStream> {
    let own = rust_type(ty);
    let path = if own.import.is_some() {
        "sinkc_runtime::value::"
    } else {
        ""
    };
    code(&match Class::of(ty) {
        Class::Int => "i64".to_owned(),
        Class::Exact => "sql::Exact".to_owned(),
        Class::Float => "f64".to_owned(),
        _ => format!("{path}{}", own.tokens).replace("'a", "'_"),
    })
}
