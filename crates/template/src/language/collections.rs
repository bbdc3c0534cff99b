//! The lists and dicts that a template makes. As in Jinja2, it can change them with `append`, `update` and the like.

use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use parking_lot::Mutex;

use super::{invalid_operation, require_defined};

/// The filter that each list or dict literal goes through.
pub(super) const MAKE_MUTABLE: &str = "[]";

pub(super) fn register(environment: &mut Environment) {
    environment.add_filter(MAKE_MUTABLE, mutable_copy);
}

pub(super) fn mutable_copy(state: &State, collection: &Value) -> Result<Value, Error> {
    Ok(if collection.kind() == ValueKind::Map {
        let entries = pairs(state, collection)?.into_iter().collect();
        Value::from_object(Dict(Mutex::new(entries)))
    } else {
        List::value(items(state, collection)?)
    })
}

pub(crate) fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// A list's items or a dict's keys, at half a unit of fuel each, as MiniJinja charges.
pub(crate) fn items(state: &State, collection: &Value) -> Result<Vec<Value>, Error> {
    let mut items = Vec::new();
    for item in collection.try_iter()?.checked() {
        state.consume_fuel(items.len() as u64 % 2)?;
        items.push(item?);
    }
    Ok(items)
}

/// A dict's keys and values.
pub(crate) fn pairs(state: &State, dict: &Value) -> Result<Vec<(Value, Value)>, Error> {
    if dict.kind() != ValueKind::Map {
        return Err(invalid_operation("expected a dict"));
    }
    let with_value = |key: Value| dict.get_item(&key).map(|value| (key, value));
    items(state, dict)?.into_iter().map(with_value).collect()
}

#[derive(Debug)]
pub(crate) struct List(Mutex<Vec<Value>>);

impl List {
    pub(crate) fn value(items: Vec<Value>) -> Value {
        Value::from_object(Self(Mutex::new(items)))
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, index: &Value) -> Option<Value> {
        self.0.lock().get(index.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.lock().len())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State,
        method: &str,
        arguments: &[Value],
    ) -> Result<Value, Error> {
        for argument in arguments {
            require_defined(state, argument)?;
        }
        match (method, arguments) {
            ("append", [item]) => self.0.lock().push(item.clone()),
            ("extend", [more]) => {
                let more = items(state, more)?;
                self.0.lock().extend(more);
            }
            ("insert", [index, item]) => {
                let mut list = self.0.lock();
                let index = from_either_end(index, list.len())?;
                let index = index.clamp(0, list.len() as i64);
                list.insert(index as usize, item.clone());
            }
            ("pop", [] | [_]) => {
                let mut list = self.0.lock();
                let last = Value::from(-1);
                let index = from_either_end(arguments.first().unwrap_or(&last), list.len())?;
                if !(0..list.len() as i64).contains(&index) {
                    return Err(invalid_operation("pop's index is out of range"));
                }
                return Ok(list.remove(index as usize));
            }
            _ => return Err(ErrorKind::UnknownMethod.into()),
        }
        Ok(().into())
    }
}

/// A negative index counts from the end.
fn from_either_end(index: &Value, length: usize) -> Result<i64, Error> {
    let index = i64::try_from(index.clone())?;
    Ok(if index < 0 {
        index + length as i64
    } else {
        index
    })
}

#[derive(Debug)]
struct Dict(Mutex<IndexMap<Value, Value>>);

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        // Hashing a key that holds this dict would wait for the lock forever.
        if !is_hashable(key) {
            return None;
        }
        self.0.lock().get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.lock().keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.0.lock().len())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State,
        method: &str,
        arguments: &[Value],
    ) -> Result<Value, Error> {
        match (method, arguments) {
            ("update", sources) => {
                for source in sources {
                    require_defined(state, source)?;
                    for (key, value) in pairs(state, source)? {
                        let key = dict_key(state, &key)?;
                        self.0.lock().insert(key, value);
                    }
                }
                Ok(().into())
            }
            ("setdefault", [key, default]) => {
                let key = dict_key(state, key)?;
                Ok(self.0.lock().entry(key).or_insert(default.clone()).clone())
            }
            ("pop", [key, default @ ..]) => {
                let key = dict_key(state, key)?;
                let removed = self.0.lock().shift_remove(&key);
                removed
                    .or_else(|| default.first().cloned())
                    .ok_or_else(|| invalid_operation("the dict has no such key to pop"))
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}

fn dict_key(state: &mut State, key: &Value) -> Result<Value, Error> {
    require_defined(state, key)?;
    if !is_hashable(key) {
        return Err(invalid_operation("a list or a dict cannot be a key"));
    }
    Ok(key.clone())
}

/// Python's rule: a key can't be something that changes.
fn is_hashable(key: &Value) -> bool {
    if key.is_tuple() {
        return key
            .try_iter()
            .into_iter()
            .flatten()
            .all(|item| is_hashable(&item));
    }
    !is_list(key) && key.kind() != ValueKind::Map
}
