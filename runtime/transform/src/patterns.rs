//! Patterns, each parsed once on a thread however many rows use it.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread::LocalKey;

use sinkc_model::value::Unfit;

/// More than this are patterns that come from a column.
const MOST_CACHED: usize = 64;

/// Each with its text and its flags.
pub type Cache<T> = RefCell<Vec<([String; 2], Rc<T>)>>;

pub fn cached<T>(
    cache: &'static LocalKey<Cache<T>>,
    key: [&str; 2],
    parse: impl FnOnce() -> Result<T, Unfit>,
) -> Result<Rc<T>, Unfit> {
    cache.with_borrow_mut(|cache| {
        if let Some((_, parsed)) = cache.iter().find(|own| own.0 == key) {
            return Ok(Rc::clone(parsed));
        }
        let parsed = Rc::new(parse()?);
        cache.truncate(MOST_CACHED - 1);
        cache.push((key.map(str::to_owned), Rc::clone(&parsed)));
        Ok(parsed)
    })
}
