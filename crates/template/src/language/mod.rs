//! The template language: MiniJinja, with operators that never give a wrong value silently.
//!
//! MiniJinja's operators are fixed: they use floats, rank any text above any number, and print null as "None". So
//! [`rewrite`] replaces each operator in the syntax tree with a call to a filter or test registered here.

pub(crate) mod arithmetic;
pub(crate) mod collections;
pub(crate) mod compare;
pub(crate) mod format;
mod link;
mod methods;
mod rewrite;
mod sources;
pub(crate) mod text;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::machinery::{self, CodeGenerator, Instructions, Span};
use minijinja::value::Rest;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value};

pub use self::link::layout_names;
use self::sources::Sources;
use crate::{Fault, MAX_OUTPUT_BYTES, filters};

/// One unit is an instruction or 64 bytes made, so this is also about 128 MB.
const FUEL: u64 = 2_000_000;
const TEMPLATE_NAME: &str = "template";

/// It holds no templates: a tag reaches only the layouts that came with the request, through [`link`].
static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_formatter(text::print);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    // Makes an error name the value that is missing.
    environment.set_debug(true);
    environment.remove_global("debug");
    environment.set_unknown_method_callback(methods::call);
    environment.add_function("joiner", minijinja_contrib::globals::joiner);
    environment.add_function("cycler", |items: Rest<Value>| {
        minijinja_contrib::globals::cycler(items.0)
    });
    arithmetic::register(&mut environment);
    collections::register(&mut environment);
    compare::register(&mut environment);
    filters::register(&mut environment);
    environment
});

struct Program<'source> {
    instructions: Instructions<'source>,
    blocks: BTreeMap<&'source str, Instructions<'source>>,
    /// The first use of a filter, test or layout that doesn't exist.
    unknown_name: Option<(String, Span)>,
}

self_cell::self_cell!(
    pub(crate) struct Template {
        owner: Sources,
        #[covariant]
        dependent: Program,
    }
);

impl Template {
    /// `layouts` is a JSON object of sources.
    pub(crate) fn compile(source: &str, layouts: Option<&str>) -> Result<Self, Fault> {
        let layouts = layouts.map(|json| serde_json::from_str(json).expect("the server writes it"));
        Self::try_new(
            Sources::new(source, layouts.unwrap_or_default()),
            |sources| {
                let parse = |source| {
                    machinery::parse(source, TEMPLATE_NAME, Default::default())
                        .map_err(|error| sources.locate(Fault::from_jinja(&error, &sources.all)))
                };
                let main = parse(sources.main())?;
                let layouts = (sources.layouts.iter())
                    .map(|layout| Ok((&*layout.slug, parse(&layout.padded)?)))
                    .collect::<Result<_, Fault>>()?;
                let mut rewriter = rewrite::Rewriter::new(&sources.all, &layouts);
                let statements = rewriter.template(&main, false);
                if let Some(span) = rewriter.circle {
                    let reason = "layouts or blocks contain each other in a circle";
                    return Err(sources.locate(Fault::evaluation_at(
                        reason,
                        &sources.all,
                        span.start_offset as usize,
                    )));
                }
                let mut generator = CodeGenerator::new(TEMPLATE_NAME, &sources.all);
                for statement in &statements {
                    generator.compile_stmt(statement);
                }
                let (instructions, blocks) = generator.finish();
                Ok(Program {
                    instructions,
                    blocks,
                    unknown_name: rewriter.unknown_name,
                })
            },
        )
    }

    /// Refuses an unknown filter, test or layout in any branch. Rendering refuses only those that it reaches.
    pub(crate) fn check_names(&self) -> Result<(), Fault> {
        let Some((reason, span)) = &self.borrow_dependent().unknown_name else {
            return Ok(());
        };
        let offset = span.start_offset as usize;
        let sources = self.borrow_owner();
        Err(sources.locate(Fault::evaluation_at(reason, &sources.all, offset)))
    }

    pub(crate) fn render(&self, variables: Value) -> Result<String, Fault> {
        let sources = self.borrow_owner();
        let program = self.borrow_dependent();
        let mut html = String::with_capacity(sources.all.len() * 2);
        let outcome = machinery::eval(
            &ENVIRONMENT,
            &program.instructions,
            variables,
            &program.blocks,
            &mut machinery::make_string_output(&mut html),
            AutoEscape::Html,
        );
        // Output costs fuel, which bounds it until this check.
        if html.len() > MAX_OUTPUT_BYTES {
            return Err(Fault::output_limit());
        }
        outcome.map_err(|error| sources.locate(Fault::from_jinja(&error, &sources.all)))?;
        Ok(html)
    }
}

/// The reason must not quote a value, since that may come from the data.
pub(crate) fn invalid_operation(reason: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}

/// Fails as printing a missing value would, which names what is missing.
pub(crate) fn require_defined(state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_undefined() {
        state.format(value.clone())?;
    }
    Ok(())
}

/// A value's type, for an error message.
pub(crate) fn type_name(value: &Value) -> String {
    if crate::number::is_number(value) {
        "a number".to_owned()
    } else if value.is_none() {
        "null".to_owned()
    } else if value.as_str().is_some() {
        "text".to_owned()
    } else {
        format!("a value of type {}", value.kind())
    }
}
