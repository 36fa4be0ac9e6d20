//! What each logical type is in Rust.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use sinkc_model::schema::Type;

pub struct RustType {
    pub tokens: TokenStream,
    /// Its name in `sinkc_runtime::value`, if it is defined there.
    pub import: Option<&'static str>,
}

pub fn rust_type(ty: &Type) -> RustType {
    let plain = |tokens| RustType {
        tokens,
        import: None,
    };
    let imported = |name, lifetime| {
        let ident = format_ident!("{name}");
        RustType {
            tokens: quote!(#ident #lifetime),
            import: Some(name),
        }
    };
    let (owned, borrowed) = (quote!(), quote!(<'a>));
    match ty.writer() {
        "text" | "json" | "jsonb" => plain(quote!(&'a str)),
        "bytes" => plain(quote!(&'a [u8])),
        "decimal" => imported("Decimal", borrowed),
        "bits" => imported("Bits", borrowed),
        "array" => imported("Array", borrowed),
        "any" => imported("Any", borrowed),
        "date" => imported("Date", owned),
        "time" | "duration" => imported("Time", owned),
        "timestamp" | "instant" => imported("Timestamp", owned),
        "uuid" => imported("Uuid", owned),
        primitive => plain(format_ident!("{primitive}").into_token_stream()),
    }
}
