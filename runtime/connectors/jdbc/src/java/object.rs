//! References to Java's objects.

use std::ops::Deref;

use jni::JNIEnv;
use jni::objects::{GlobalRef, JObject};
use sinkc_model::Result;

use jni::sys;
use sinkc_model::Error;
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::OnceLock;

thread_local!(pub(super) static ENV: Cell<*mut sys::JNIEnv> = const { Cell::new(null_mut()) });

/// Reading an exception takes Java calls, which are built on this module.
pub(super) static DESCRIBE: OnceLock<fn(&Object) -> Result<Error>> = OnceLock::new();

/// A local reference, which is valid on its own thread until it is dropped.
pub struct Object(pub(super) JObject<'static>);

impl Drop for Object {
    #[inline]
    fn drop(&mut self) {
        if let Ok(env) = env() {
            let _ = env.delete_local_ref(std::mem::take(&mut self.0));
        }
    }
}

#[inline]
pub(super) fn jni<T>(
    work: impl FnOnce(&mut JNIEnv<'static>) -> jni::errors::Result<T>,
) -> Result<T> {
    work(&mut env()?).map_err(failure)
}

#[inline]
pub(super) fn env() -> Result<JNIEnv<'static>> {
    // SAFETY: the pointer is null, which is refused, or this thread's own until it ends.
    unsafe { JNIEnv::from_raw(ENV.get()) }.map_err(Error::failed)
}

/// Clears the exception that is pending.
#[cold]
pub(super) fn failure(error: jni::errors::Error) -> Error {
    thread_local!(static IS_DESCRIBING: Cell<bool> = const { Cell::new(false) });
    let pending = env().ok().and_then(|mut env| {
        let thrown = env
            .exception_occurred()
            .ok()
            .filter(|thrown| !thrown.is_null())?;
        env.exception_clear().ok().map(|()| Object(thrown.into()))
    });
    // Without memory, describing an exception throws the next.
    let Some(thrown) = pending.filter(|_| !IS_DESCRIBING.replace(true)) else {
        return Error::failed(error);
    };
    let described = DESCRIBE.get().and_then(|describe| describe(&thrown).ok());
    IS_DESCRIBING.set(false);
    described.unwrap_or_else(|| Error::failed(error))
}

pub trait Class: Deref<Target = Object> + Sized {
    const PATH: &str;

    /// # Safety
    /// The object must be an instance of this class.
    unsafe fn trusting(object: Object) -> Self;
}

/// A path has slashes where a name has dots.
pub(super) fn find_class(path: &str) -> Result<GlobalRef> {
    let class = Object(jni(|env| env.find_class(path))?.into());
    jni(|env| env.new_global_ref(&class.0))
}

impl Object {
    /// Calls the constructor without parameters.
    pub fn of_class(name: &str) -> Result<Self> {
        let class = find_class(&name.replace('.', "/"))?;
        jni(|env| env.new_object(&class, "()V", &[])).map(Self)
    }

    pub fn class_named(name: &str) -> Result<Self> {
        jni(|env| env.find_class(name.replace('.', "/"))).map(|class| Self(class.into()))
    }

    pub fn is<T: Class>(&self) -> bool {
        self.cast::<T>().is_some()
    }

    pub fn cast<T: Class>(&self) -> Option<T> {
        let class = find_class(T::PATH).ok()?;
        jni(|env| env.is_instance_of(&self.0, &class))
            .ok()?
            .then_some(())?;
        let object = jni(|env| env.new_local_ref(&self.0)).ok()?;
        // SAFETY: the JVM has just said so.
        Some(unsafe { T::trusting(Self(object)) })
    }
}
