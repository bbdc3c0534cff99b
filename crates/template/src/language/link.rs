//! `extends`, `include` and `import`. MiniJinja would compile the other template itself, without our operators, so the
//! other template's statements are put in the place of the tag instead.

use std::collections::BTreeMap;

use minijinja::machinery::ast::{self, Expr, Spanned, Stmt};
use minijinja::machinery::{self, Span, Token};

use super::rewrite::Rewriter;

/// Templates and blocks inside one another. Only a circle gets this deep.
const MAX_DEPTH: usize = 40;
// Names that no template can write.
const PARENT_BLOCK: &str = "parent block";
const DISCARDED: &str = "discarded output";
const IMPORTED: &str = "imported module";
const EXPORTS: &str = "exported names";

/// The slugs that `source` names in its tags. It takes linear time and no recursion, so any process may call it.
pub fn layout_names(source: &str) -> Vec<&str> {
    const TAGS: [&str; 4] = ["extends", "include", "import", "from"];
    let mut names = Vec::new();
    let mut before = [false; 2];
    let tokens = machinery::tokenize(source, false, Default::default());
    for (token, _) in tokens.map_while(Result::ok) {
        before = match (before, token) {
            (_, Token::BlockStart) => [true, false],
            ([true, false], Token::Ident(tag)) if TAGS.contains(&tag) => [true, true],
            ([true, true], Token::Str(name)) => {
                names.push(name);
                [false; 2]
            }
            _ => [false; 2],
        };
    }
    names
}

/// Where in a chain of inheritance the rewriter is.
#[derive(Default)]
pub(super) struct Scope<'a, 'p> {
    /// Each block's versions, from the last child's to the first parent's.
    blocks: BTreeMap<&'a str, Vec<&'p ast::Block<'a>>>,
    /// Blocks become plain statements, as their names would clash with those of the main template.
    is_embedded: bool,
    /// At the top of a child, where a block is defined and not shown.
    is_defining: bool,
    has_parent_block: bool,
    calls_parent_block: bool,
}

impl<'a, 'p> Rewriter<'a, 'p> {
    /// The statements of a template and of those that it extends.
    pub(super) fn template(&mut self, root: &'p Stmt<'a>, is_embedded: bool) -> Vec<Stmt<'a>> {
        // Each child, split at its `extends`.
        let mut children = Vec::new();
        let mut base = top_level(root);
        let mut blocks = BTreeMap::<_, Vec<_>>::new();
        loop {
            walk(base, true, &mut |statement| {
                if let Stmt::Block(block) = statement {
                    blocks.entry(block.name).or_default().push(&**block);
                }
            });
            let parent = base
                .iter()
                .enumerate()
                .find_map(|(index, statement)| match statement {
                    Stmt::Extends(node) => Some((index, self.layout(&node.name)?, node.span())),
                    _ => None,
                });
            let Some((index, parent, span)) = parent else {
                break;
            };
            if children.len() == MAX_DEPTH {
                self.circle = Some(span);
                return Vec::new();
            }
            children.push((&base[..index], &base[index + 1..], span));
            base = top_level(parent);
        }

        let scope = Scope {
            blocks,
            is_embedded,
            ..Scope::default()
        };
        let outer = std::mem::replace(&mut self.scope, scope);
        let mut statements = Vec::new();
        for (before, after, span) in children {
            self.scope.is_defining = true;
            statements.extend(self.body(before));
            statements.push(discard(self.body(after), span));
        }
        self.scope.is_defining = false;
        statements.extend(self.body(base));
        self.scope = outer;
        statements
    }

    pub(super) fn block(&mut self, node: &Spanned<ast::Block<'a>>) -> Stmt<'a> {
        let span = node.span();
        let versions = self
            .scope
            .blocks
            .get(node.name)
            .cloned()
            .unwrap_or_default();
        let is_defining = std::mem::take(&mut self.scope.is_defining);
        let body = match &versions[..] {
            [] => self.body(&node.body),
            versions => self.block_body(versions, span),
        };
        self.scope.is_defining = is_defining;
        let block = if self.scope.is_embedded {
            with(Vec::new(), body, span)
        } else {
            let required = versions
                .first()
                .map_or(node.required, |block| block.required);
            Stmt::Block(Spanned::new(
                ast::Block {
                    name: node.name,
                    required,
                    body,
                },
                span,
            ))
        };
        if !is_defining {
            return block;
        }
        // It is compiled all the same, for `self.name()`.
        let never = ast::IfCond {
            expr: Expr::Const(Spanned::new(
                ast::Const {
                    value: false.into(),
                },
                span,
            )),
            true_body: vec![block],
            false_body: Vec::new(),
        };
        Stmt::IfCond(Spanned::new(never, span))
    }

    /// The first version, with the others in a macro that its `super()` calls.
    fn block_body(&mut self, versions: &[&'p ast::Block<'a>], span: Span) -> Vec<Stmt<'a>> {
        let had_parent = std::mem::replace(&mut self.scope.has_parent_block, versions.len() > 1);
        let called_parent = std::mem::take(&mut self.scope.calls_parent_block);
        let mut body = self.deeper(span, |this| this.body(&versions[0].body));
        if self.scope.calls_parent_block {
            let was_embedded = std::mem::replace(&mut self.scope.is_embedded, true);
            let parent = ast::Macro {
                name: PARENT_BLOCK,
                args: Vec::new(),
                defaults: Vec::new(),
                body: self.block_body(&versions[1..], span),
            };
            self.scope.is_embedded = was_embedded;
            body.insert(0, Stmt::Macro(Spanned::new(parent, span)));
        }
        self.scope.has_parent_block = had_parent;
        self.scope.calls_parent_block = called_parent;
        body
    }

    /// The name that a variable has once templates are linked.
    pub(super) fn variable_name(&mut self, name: &'a str) -> &'a str {
        if name == "super" && self.scope.has_parent_block {
            self.scope.calls_parent_block = true;
            return PARENT_BLOCK;
        }
        name
    }

    /// What takes the place of a tag that names another template. `None` for any other statement, and for a tag that
    /// names none, which stays and fails when it is reached.
    pub(super) fn link(&mut self, statement: &Stmt<'a>) -> Option<Stmt<'a>> {
        let (name, span) = match statement {
            Stmt::Extends(node) => (&node.name, node.span()),
            Stmt::Include(node) => (&node.name, node.span()),
            Stmt::Import(node) => (&node.expr, node.span()),
            Stmt::FromImport(node) => (&node.expr, node.span()),
            _ => return None,
        };
        let Some(layout) = self.layout(name) else {
            match (slug(name), statement) {
                (Some(_), Stmt::Include(node)) if node.ignore_missing => {}
                (Some(slug), _) => self.note_name("layout", slug, false, span),
                (None, _) => self.note(|| "name the layout by its slug, in quotes".into(), span),
            }
            return None;
        };
        if matches!(statement, Stmt::Extends(_)) {
            self.note(
                || "extends must stand once, outside any other tag".into(),
                span,
            );
            return None;
        }
        let body = self.deeper(span, |this| this.template(layout, true));
        let exports = exported_names(top_level(layout));
        let bindings = match statement {
            Stmt::Import(node) => vec![set(self.target(&node.name), variable(IMPORTED, span))],
            Stmt::FromImport(node) => (node.names.iter())
                .filter_map(|(name, alias)| {
                    let Expr::Var(exported) = name else {
                        return None;
                    };
                    self.note_name("macro", exported.id, exports.contains(&exported.id), span);
                    let target = self.target(alias.as_ref().unwrap_or(name));
                    Some(set(target, attribute(IMPORTED, exported.id, span)))
                })
                .collect(),
            _ => return Some(with(Vec::new(), body, span)),
        };
        Some(import(body, &exports, bindings, span))
    }

    fn layout(&self, name: &Expr<'a>) -> Option<&'p Stmt<'a>> {
        self.layouts.get(slug(name)?)
    }

    fn deeper(
        &mut self,
        span: Span,
        rewrite: impl FnOnce(&mut Self) -> Vec<Stmt<'a>>,
    ) -> Vec<Stmt<'a>> {
        if self.depth == MAX_DEPTH || self.circle.is_some() {
            self.circle.get_or_insert(span);
            return Vec::new();
        }
        self.depth += 1;
        let statements = rewrite(self);
        self.depth -= 1;
        statements
    }
}

/// Runs `body` in a scope of its own, copies `exports` from there into a namespace, and then runs `bindings`.
fn import<'a>(
    body: Vec<Stmt<'a>>,
    exports: &[&'a str],
    bindings: Vec<Stmt<'a>>,
    span: Span,
) -> Stmt<'a> {
    let namespace = ast::Call {
        expr: variable("namespace", span),
        args: Vec::new(),
    };
    let copies =
        (exports.iter()).map(|name| set(attribute(EXPORTS, name, span), variable(name, span)));
    let module = std::iter::once(discard(body, span)).chain(copies).collect();
    let mut statements = vec![
        set(
            variable(IMPORTED, span),
            Expr::Call(Spanned::new(namespace, span)),
        ),
        with(
            vec![(variable(EXPORTS, span), variable(IMPORTED, span))],
            module,
            span,
        ),
    ];
    statements.extend(bindings);
    Stmt::Template(Spanned::new(
        ast::Template {
            children: statements,
        },
        span,
    ))
}

/// The macros and variables that a template defines outside any scope.
fn exported_names<'a>(statements: &[Stmt<'a>]) -> Vec<&'a str> {
    let mut names = Vec::new();
    walk(statements, false, &mut |statement| {
        let target = match statement {
            Stmt::Macro(node) => return names.push(node.name),
            Stmt::Set(node) => &node.target,
            Stmt::SetBlock(node) => &node.target,
            _ => return,
        };
        let targets = match target {
            Expr::List(pattern) => &pattern.items[..],
            Expr::Tuple(pattern) => &pattern.items[..],
            single => std::slice::from_ref(single),
        };
        for target in targets {
            if let Expr::Var(variable) = target {
                names.push(variable.id);
            }
        }
    });
    names
}

/// Visits each statement, and those inside an `if`. With `enters_scopes`, also those inside any other tag.
fn walk<'a, 'p>(
    statements: &'p [Stmt<'a>],
    enters_scopes: bool,
    visit: &mut impl FnMut(&'p Stmt<'a>),
) {
    for statement in statements {
        visit(statement);
        let bodies: [&[Stmt]; 2] = match statement {
            Stmt::IfCond(node) => [&node.true_body, &node.false_body],
            _ if !enters_scopes => continue,
            Stmt::ForLoop(node) => [&node.body, &node.else_body],
            Stmt::Block(node) => [&node.body, &[]],
            Stmt::WithBlock(node) => [&node.body, &[]],
            Stmt::SetBlock(node) => [&node.body, &[]],
            Stmt::AutoEscape(node) => [&node.body, &[]],
            Stmt::FilterBlock(node) => [&node.body, &[]],
            _ => continue,
        };
        for body in bodies {
            walk(body, enters_scopes, visit);
        }
    }
}

fn top_level<'a, 'p>(root: &'p Stmt<'a>) -> &'p [Stmt<'a>] {
    match root {
        Stmt::Template(template) => &template.children,
        single => std::slice::from_ref(single),
    }
}

fn slug<'e>(name: &'e Expr) -> Option<&'e str> {
    match name {
        Expr::Const(constant) => constant.value.as_str(),
        _ => None,
    }
}

fn variable(id: &str, span: Span) -> Expr<'_> {
    Expr::Var(Spanned::new(ast::Var { id }, span))
}

fn attribute<'a>(owner: &'a str, name: &'a str, span: Span) -> Expr<'a> {
    Expr::GetAttr(Spanned::new(
        ast::GetAttr {
            expr: variable(owner, span),
            name,
        },
        span,
    ))
}

fn set<'a>(target: Expr<'a>, expr: Expr<'a>) -> Stmt<'a> {
    let span = expr.span();
    Stmt::Set(Spanned::new(ast::Set { target, expr }, span))
}

fn with<'a>(assignments: Vec<(Expr<'a>, Expr<'a>)>, body: Vec<Stmt<'a>>, span: Span) -> Stmt<'a> {
    Stmt::WithBlock(Spanned::new(ast::WithBlock { assignments, body }, span))
}

fn discard(body: Vec<Stmt<'_>>, span: Span) -> Stmt<'_> {
    let target = variable(DISCARDED, span);
    Stmt::SetBlock(Spanned::new(
        ast::SetBlock {
            target,
            filter: None,
            body,
        },
        span,
    ))
}
