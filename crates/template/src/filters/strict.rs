//! Makes a missing value an error in the built-in filters that would pass over it. `sum` would give a wrong total.

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters};

use super::require;

pub(super) fn register(environment: &mut Environment) {
    for (name, builtin) in [
        ("abs", Value::from_function(filters::abs)),
        ("e", Value::from_function(filters::escape)),
        ("escape", Value::from_function(filters::escape)),
        ("indent", Value::from_function(filters::indent)),
        ("join", Value::from_function(filters::join)),
        ("max", Value::from_function(filters::max)),
        ("min", Value::from_function(filters::min)),
        ("round", Value::from_function(filters::round)),
        ("split", Value::from_function(filters::split)),
        ("sum", Value::from_function(filters::sum)),
        ("tojson", Value::from_function(filters::tojson)),
        ("urlencode", Value::from_function(filters::urlencode)),
    ] {
        environment.add_filter(
            name,
            move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
                let arguments = arguments.into_values();
                arguments
                    .iter()
                    .try_for_each(|argument| require(state, argument))?;
                if let ("join" | "max" | "min" | "sum", [list, rest @ ..]) = (name, &arguments[..])
                {
                    let named = rest
                        .last()
                        .filter(|last| last.is_kwargs())
                        .and_then(|named| named.get_attr("attribute").ok());
                    let positional = rest.get(usize::from(name == "join"));
                    require_items(
                        state,
                        list,
                        named.iter().chain(positional).find_map(Value::as_str),
                    )?;
                }
                builtin.call(state, &arguments)
            },
        );
    }
}

fn require_items(state: &State, list: &Value, attribute: Option<&str>) -> Result<(), Error> {
    for (index, item) in list.try_iter().into_iter().flatten().enumerate() {
        state.consume_fuel(1)?;
        let mut keys = attribute.into_iter().flat_map(|path| path.split('.'));
        let found = keys.try_fold(item, |outer, key| {
            outer.get_item(&key.parse::<usize>().map_or(key.into(), Value::from))
        });
        if found.ok().is_none_or(|value| value.is_undefined()) {
            return Err(Error::new(
                ErrorKind::UndefinedError,
                format!("the value is undefined in item {index}"),
            ));
        }
    }
    Ok(())
}
