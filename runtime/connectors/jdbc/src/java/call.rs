//! Typed calls. A method's JNI signature is made from its Rust types, so the two cannot differ.

use std::sync::OnceLock;

use jni::JNIEnv;
use jni::objects::{GlobalRef, JMethodID, JStaticMethodID};
use jni::sys::jvalue;
use sinkc_model::Result;

use super::object::{Class, Object, find_class, jni};
use super::values::Returned;

/// A method, looked up at its first call.
pub struct Method<Id>(OnceLock<(GlobalRef, Id)>);

impl<Id> Method<Id> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    fn find(
        &self,
        path: &str,
        look_up: impl FnOnce(&mut JNIEnv<'static>, &GlobalRef) -> jni::errors::Result<Id>,
    ) -> Result<&(GlobalRef, Id)> {
        if let Some(found) = self.0.get() {
            return Ok(found);
        }
        let class = find_class(path)?;
        let id = jni(|env| look_up(env, &class))?;
        Ok(self.0.get_or_init(|| (class, id)))
    }
}

fn java_name(name: &str) -> &str {
    name.split("__").next().unwrap_or(name)
}

/// In these three, `parameters` must give the signatures of `values`.
impl Method<JMethodID> {
    #[inline]
    pub unsafe fn call<C: Class, R: Returned>(
        &self,
        on: &C,
        name: &str,
        parameters: fn() -> String,
        values: &[jvalue],
    ) -> Result<R> {
        let signature = || format!("({}){}", parameters(), R::signature());
        let (_, id) = self.find(C::PATH, |env, class| {
            env.get_method_id(class, java_name(name), signature())
        })?;
        // SAFETY: the method was found by the types of the object, the values and the result.
        unsafe {
            R::take(jni(|env| {
                env.call_method_unchecked(&on.0, *id, R::KIND, values)
            })?)
        }
    }

    #[inline]
    pub unsafe fn construct<C: Class>(
        &self,
        parameters: fn() -> String,
        values: &[jvalue],
    ) -> Result<C> {
        let signature = || format!("({})V", parameters());
        let (class, id) = self.find(C::PATH, |env, class| {
            env.get_method_id(class, "<init>", signature())
        })?;
        // SAFETY: as above.
        unsafe {
            Ok(C::trusting(Object(jni(|env| {
                env.new_object_unchecked(class, *id, values)
            })?)))
        }
    }
}

impl Method<JStaticMethodID> {
    #[inline]
    pub unsafe fn call<C: Class, R: Returned>(
        &self,
        name: &str,
        parameters: fn() -> String,
        values: &[jvalue],
    ) -> Result<R> {
        let signature = || format!("({}){}", parameters(), R::signature());
        let (class, id) = self.find(C::PATH, |env, class| {
            env.get_static_method_id(class, java_name(name), signature())
        })?;
        // SAFETY: as above.
        unsafe {
            R::take(jni(|env| {
                env.call_static_method_unchecked(class, *id, R::KIND, values)
            })?)
        }
    }
}

/// Declares classes and their methods. What follows `__` in a name only tells overloads apart.
macro_rules! classes {
    ($($class:ident = $path:literal { $($kind:ident $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)* })*) => {$(
        pub struct $class(Object);

        impl std::ops::Deref for $class {
            type Target = Object;

            #[inline]
            fn deref(&self) -> &Object {
                &self.0
            }
        }

        impl Class for $class {
            const PATH: &str = $path;

            #[inline]
            unsafe fn trusting(object: Object) -> Self {
                Self(object)
            }
        }

        impl Typed for &$class {
            fn signature() -> String {
                $class::signature()
            }
        }

        impl Argument for &$class {
            #[inline]
            fn hold(&self) -> Result<Held> {
                Ok(Held::borrowing(self))
            }
        }

        impl $class {
            $(classes!(@$kind $name ($($argument: $type),*) ($($result,)? (),));)*
        }
    )*};
    (@fn $name:ident ($($argument:ident: $type:ty),*) ($result:ty, $($_unit:ty,)?)) => {
        #[inline]
        pub fn $name(&self, $($argument: $type),*) -> Result<$result> {
            static METHOD: Method<jni::objects::JMethodID> = Method::new();
            $(let $argument = Argument::hold(&$argument)?;)*
            // SAFETY: the signature and the values come from one list.
            unsafe { METHOD.call(self, stringify!($name), classes!(@signature $($type),*), &[$($argument.0),*]) }
        }
    };
    (@static $name:ident ($($argument:ident: $type:ty),*) ($result:ty, $($_unit:ty,)?)) => {
        #[inline]
        pub fn $name($($argument: $type),*) -> Result<$result> {
            static METHOD: Method<jni::objects::JStaticMethodID> = Method::new();
            $(let $argument = Argument::hold(&$argument)?;)*
            // SAFETY: as above.
            unsafe { METHOD.call::<Self, _>(stringify!($name), classes!(@signature $($type),*), &[$($argument.0),*]) }
        }
    };
    (@constructor $name:ident ($($argument:ident: $type:ty),*) ($result:ty, $($_unit:ty,)?)) => {
        #[inline]
        pub fn $name($($argument: $type),*) -> Result<Self> {
            static METHOD: Method<jni::objects::JMethodID> = Method::new();
            $(let $argument = Argument::hold(&$argument)?;)*
            // SAFETY: as above.
            unsafe { METHOD.construct(classes!(@signature $($type),*), &[$($argument.0),*]) }
        }
    };
    (@signature $($type:ty),*) => {
        || <[String]>::concat(&[$(<$type as Typed>::signature()),*])
    };
}
pub(super) use classes;
