//! Java's library has the interface `Xid`, and no class for it. This is one: three fields and
//! their getters, in the class file format.

use std::sync::OnceLock;

use jni::objects::{GlobalRef, JValue};
use sinkc_model::{Error, Result};

use super::api::{ClassLoader, Xid};
use super::object::{Class, Object, jni};

const NAME: &str = "SinkcXid";
const RETURN_INT: u8 = 0xac;
const RETURN_OBJECT: u8 = 0xb0;
/// Each getter, and so each field: its name, its type and how it returns.
const GETTERS: [(&str, &str, u8); 3] = [
    ("getFormatId", "I", RETURN_INT),
    ("getGlobalTransactionId", "[B", RETURN_OBJECT),
    ("getBranchQualifier", "[B", RETURN_OBJECT),
];

pub fn new_xid(format: i32, id: &[u8], qualifier: &[u8]) -> Result<Xid> {
    static CLASS: OnceLock<Result<GlobalRef>> = OnceLock::new();
    let define = || {
        let loader = ClassLoader::getSystemClassLoader()?;
        let class = Object(jni(|env| env.define_class(NAME, &(*loader).0, &class_file()))?.into());
        jni(|env| env.new_global_ref(&class.0))
    };
    let class = CLASS.get_or_init(define).as_ref().map_err(Error::clone)?;
    let xid = Object(jni(|env| env.alloc_object(class))?);
    let array =
        |bytes| jni(|env| env.byte_array_from_slice(bytes)).map(|array| Object(array.into()));
    let (id, qualifier) = (array(id)?, array(qualifier)?);
    let values = [
        JValue::Int(format),
        JValue::Object(&id.0),
        JValue::Object(&qualifier.0),
    ];
    for ((name, ty, _), value) in GETTERS.into_iter().zip(values) {
        jni(|env| env.set_field(&xid.0, name, ty, value))?;
    }
    xid.cast()
        .ok_or_else(|| Error::failed("the class of XA ids is damaged"))
}

fn words(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

/// A class file's constants, each numbered from 1.
#[derive(Default)]
struct Pool(Vec<Vec<u8>>);

impl Pool {
    fn add(&mut self, tag: u8, body: &[u8]) -> u16 {
        self.0.push([&[tag], body].concat());
        self.0.len() as u16
    }

    fn text(&mut self, text: &str) -> u16 {
        self.add(1, &[&words(&[text.len() as u16]), text.as_bytes()].concat())
    }

    fn class(&mut self, path: &str) -> u16 {
        let path = self.text(path);
        self.add(7, &words(&[path]))
    }

    fn field(&mut self, class: u16, name: u16, ty: u16) -> u16 {
        let name_and_type = self.add(12, &words(&[name, ty]));
        self.add(9, &words(&[class, name_and_type]))
    }
}

fn class_file() -> Vec<u8> {
    const PUBLIC: u16 = 1;
    const LOAD_THIS: u8 = 0x2a;
    const GET_FIELD: u8 = 0xb4;
    const JAVA_8: u16 = 52;
    let (mut pool, mut fields, mut methods) = (Pool::default(), words(&[3]), words(&[3]));
    let [this, parent, interface] =
        [NAME, "java/lang/Object", Xid::PATH].map(|path| pool.class(path));
    let code = pool.text("Code");
    for (name, ty, give_back) in GETTERS {
        let [name, signature, ty] = [name, &format!("(){ty}"), ty].map(|text| pool.text(text));
        let [high, low] = pool.field(this, name, ty).to_be_bytes();
        fields.extend(words(&[PUBLIC, name, ty, 0]));
        // One attribute of 17 bytes: a stack and locals of one slot, and five bytes of code.
        methods.extend(words(&[
            PUBLIC, name, signature, 1, code, 0, 17, 1, 1, 0, 5,
        ]));
        methods.extend([LOAD_THIS, GET_FIELD, high, low, give_back]);
        methods.extend(words(&[0, 0]));
    }
    let head = words(&[0xcafe, 0xbabe, 0, JAVA_8, pool.0.len() as u16 + 1]);
    let class = words(&[PUBLIC, this, parent, 1, interface]);
    [head, pool.0.concat(), class, fields, methods, words(&[0])].concat()
}
