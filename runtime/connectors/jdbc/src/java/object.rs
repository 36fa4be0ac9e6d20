//! References to Java's objects.

use std::ops::Deref;

use jni::JNIEnv;
use jni::objects::{GlobalRef, JObject};
use sinkc_model::Result;

use super::api::AutoCloseable;
use super::thrown::failure;
use super::values::{AnyArgument, Returned};
use super::vm::env;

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

    /// Calls a method that returns nothing. False if the object has none for such arguments.
    pub fn try_calling(&self, name: &str, arguments: &[&dyn AnyArgument]) -> Result<bool> {
        let signature = format!(
            "({})V",
            String::from_iter(arguments.iter().map(|a| a.signature()))
        );
        let class = Object(jni(|env| env.get_object_class(&self.0))?.into());
        let found =
            jni(|env| env.get_method_id(<&jni::objects::JClass>::from(&class.0), name, signature));
        let Ok(id) = found else { return Ok(false) };
        let held = arguments
            .iter()
            .map(|argument| argument.hold())
            .collect::<Result<Vec<_>>>()?;
        let values = Vec::from_iter(held.iter().map(|held| held.0));
        // SAFETY: the method is the object's own, and was looked up by these arguments' types.
        jni(|env| unsafe { env.call_method_unchecked(&self.0, id, <()>::KIND, &values) })?;
        Ok(true)
    }
}

/// It is closed when it is dropped.
pub struct Open<T: Class>(pub T);

impl<T: Class> Deref for Open<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Class> Drop for Open<T> {
    fn drop(&mut self) {
        let _ = self.0.cast::<AutoCloseable>().map(|open| open.close());
    }
}
