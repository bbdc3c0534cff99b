//! Copies a syntax tree, with each operator replaced by a call to our own version of it.
//!
//! The filters and tests that it calls have names that no template can write. Each node keeps its span, so errors
//! still point into the source.

use std::collections::BTreeMap;

use minijinja::Value;
use minijinja::machinery::Span;
use minijinja::machinery::ast::{
    self, BinOpKind, CallArg, CompareOpKind, Expr, Spanned, Stmt, UnaryOpKind,
};

use super::ENVIRONMENT;
use super::arithmetic::{self, Operator};
use super::collections;
use super::compare::{self, Comparison};
use super::link::Scope;
use crate::number::Number;

/// A copy of the spanned `$node`, as a `$type` with the given fields.
macro_rules! rebuild {
    ($node:ident as $type:ident $fields:tt) => {
        Spanned::new(ast::$type $fields, $node.span())
    };
}

/// `'a` is that of the sources, and `'p` that of their syntax trees. [`super::link`] has the rest of its methods.
pub(super) struct Rewriter<'a, 'p> {
    source: &'a str,
    pub(super) unknown_name: Option<(String, Span)>,
    pub(super) layouts: &'p BTreeMap<&'a str, Stmt<'a>>,
    pub(super) scope: Scope<'a, 'p>,
    /// Of layouts and blocks.
    pub(super) depth: usize,
    /// Where layouts or blocks were found to contain themselves.
    pub(super) circle: Option<Span>,
}

impl<'a, 'p> Rewriter<'a, 'p> {
    pub(super) fn new(source: &'a str, layouts: &'p BTreeMap<&'a str, Stmt<'a>>) -> Self {
        Self {
            source,
            unknown_name: None,
            layouts,
            scope: Scope::default(),
            depth: 0,
            circle: None,
        }
    }

    fn statement(&mut self, statement: &Stmt<'a>) -> Stmt<'a> {
        if let Some(linked) = self.link(statement) {
            return linked;
        }
        match statement {
            Stmt::Template(node) => Stmt::Template(rebuild!(node as Template {
                children: self.body(&node.children),
            })),
            Stmt::EmitExpr(node) => Stmt::EmitExpr(rebuild!(node as EmitExpr {
                expr: self.expression(&node.expr),
            })),
            Stmt::EmitRaw(node) => Stmt::EmitRaw(rebuild!(node as EmitRaw { raw: node.raw })),
            Stmt::ForLoop(node) => Stmt::ForLoop(rebuild!(node as ForLoop {
                target: self.target(&node.target),
                iter: self.expression(&node.iter),
                filter_expr: node.filter_expr.as_ref().map(|test| self.condition(test)),
                recursive: node.recursive,
                body: self.body(&node.body),
                else_body: self.body(&node.else_body),
            })),
            Stmt::IfCond(node) => Stmt::IfCond(rebuild!(node as IfCond {
                expr: self.condition(&node.expr),
                true_body: self.body(&node.true_body),
                false_body: self.body(&node.false_body),
            })),
            Stmt::WithBlock(node) => Stmt::WithBlock(rebuild!(node as WithBlock {
                assignments: node
                    .assignments
                    .iter()
                    .map(|(target, value)| (self.target(target), self.expression(value)))
                    .collect(),
                body: self.body(&node.body),
            })),
            Stmt::Set(node) => Stmt::Set(rebuild!(node as Set {
                target: self.target(&node.target),
                expr: self.expression(&node.expr),
            })),
            Stmt::SetBlock(node) => Stmt::SetBlock(rebuild!(node as SetBlock {
                target: self.target(&node.target),
                filter: self.optional(&node.filter),
                body: self.body(&node.body),
            })),
            Stmt::AutoEscape(node) => Stmt::AutoEscape(rebuild!(node as AutoEscape {
                enabled: self.expression(&node.enabled),
                body: self.body(&node.body),
            })),
            Stmt::FilterBlock(node) => Stmt::FilterBlock(rebuild!(node as FilterBlock {
                filter: self.expression(&node.filter),
                filter_span: node.filter_span,
                body: self.body(&node.body),
            })),
            Stmt::Block(node) => self.block(node),
            Stmt::Import(node) => Stmt::Import(rebuild!(node as Import {
                expr: self.expression(&node.expr),
                name: self.target(&node.name),
            })),
            Stmt::FromImport(node) => Stmt::FromImport(rebuild!(node as FromImport {
                expr: self.expression(&node.expr),
                names: node
                    .names
                    .iter()
                    .map(|(name, alias)| (self.target(name), self.optional(alias)))
                    .collect(),
            })),
            Stmt::Extends(node) => Stmt::Extends(rebuild!(node as Extends {
                name: self.expression(&node.name),
            })),
            Stmt::Include(node) => Stmt::Include(rebuild!(node as Include {
                name: self.expression(&node.name),
                ignore_missing: node.ignore_missing,
            })),
            Stmt::Macro(node) => Stmt::Macro(self.macro_declaration(node)),
            Stmt::CallBlock(node) => Stmt::CallBlock(rebuild!(node as CallBlock {
                call: self.call(&node.call),
                call_expr_span: node.call_expr_span,
                macro_decl: self.macro_declaration(&node.macro_decl),
            })),
            Stmt::Continue(node) => Stmt::Continue(rebuild!(node as Continue {})),
            Stmt::Break(node) => Stmt::Break(rebuild!(node as Break {})),
            // MiniJinja's `do` leaves its result on the stack, so it becomes an `if` with no body.
            Stmt::Do(node) => Stmt::IfCond(rebuild!(node as IfCond {
                expr: test("defined", Expr::Call(self.call(&node.call)), None, node.span()),
                true_body: Vec::new(),
                false_body: Vec::new(),
            })),
        }
    }

    fn expression(&mut self, expression: &Expr<'a>) -> Expr<'a> {
        let span = expression.span();
        match expression {
            Expr::Var(node) => Expr::Var(rebuild!(node as Var { id: self.variable_name(node.id) })),
            Expr::Const(node) => Expr::Const(rebuild!(node as Const {
                value: self.constant(node),
            })),
            Expr::Slice(node) => Expr::Slice(rebuild!(node as Slice {
                expr: self.expression(&node.expr),
                start: self.optional(&node.start),
                stop: self.optional(&node.stop),
                step: self.optional(&node.step),
            })),
            Expr::UnaryOp(node) => match node.op {
                UnaryOpKind::Not => not(self.condition(&node.expr), span),
                UnaryOpKind::Neg => {
                    filter(arithmetic::NEGATE, self.expression(&node.expr), None, span)
                }
            },
            Expr::BinOp(node) => self.binary(node),
            Expr::Compare(node) => self.chained_comparison(node),
            Expr::IfExpr(node) => Expr::IfExpr(rebuild!(node as IfExpr {
                test_expr: self.condition(&node.test_expr),
                true_expr: self.expression(&node.true_expr),
                false_expr: self.optional(&node.false_expr),
            })),
            Expr::Filter(node) => {
                let exists = minijinja::tests::is_filter(&ENVIRONMENT.empty_state(), node.name);
                self.note_name("filter", node.name, exists, span);
                Expr::Filter(rebuild!(node as Filter {
                    name: node.name,
                    expr: self.optional(&node.expr),
                    args: self.arguments(&node.args),
                }))
            }
            Expr::Test(node) => {
                let exists = minijinja::tests::is_test(&ENVIRONMENT.empty_state(), node.name);
                self.note_name("test", node.name, exists, span);
                Expr::Test(rebuild!(node as Test {
                    name: node.name,
                    expr: self.expression(&node.expr),
                    args: self.arguments(&node.args),
                }))
            }
            Expr::GetAttr(node) => Expr::GetAttr(rebuild!(node as GetAttr {
                expr: self.expression(&node.expr),
                name: node.name,
            })),
            Expr::GetItem(node) => Expr::GetItem(rebuild!(node as GetItem {
                expr: self.expression(&node.expr),
                subscript_expr: self.expression(&node.subscript_expr),
            })),
            Expr::Call(node) => Expr::Call(self.call(node)),
            Expr::Tuple(node) => Expr::Tuple(rebuild!(node as Tuple {
                items: self.expressions(&node.items),
            })),
            Expr::List(node) => {
                let items = self.expressions(&node.items);
                let list = Expr::List(rebuild!(node as List { items }));
                filter(collections::MAKE_MUTABLE, list, None, span)
            }
            Expr::Map(node) => {
                let keys = self.expressions(&node.keys);
                let values = self.expressions(&node.values);
                let map = Expr::Map(rebuild!(node as Map { keys, values }));
                filter(collections::MAKE_MUTABLE, map, None, span)
            }
        }
    }

    fn binary(&mut self, node: &Spanned<ast::BinOp<'a>>) -> Expr<'a> {
        let span = node.span();
        let left = self.expression(&node.left);
        let right = self.expression(&node.right);
        let operator = match node.op {
            BinOpKind::ScAnd | BinOpKind::ScOr => {
                let left = filter(compare::ZERO_TEXT_TO_NUMBER, left, None, span);
                return native(node.op, left, right, span);
            }
            // `"0" * n` is how templates pad with zeros.
            BinOpKind::Mul if is_zero_character(&left) || is_zero_character(&right) => {
                return native(node.op, left, right, span);
            }
            BinOpKind::Eq => return comparison(Comparison::Equal, left, right, span),
            BinOpKind::Ne => return comparison(Comparison::NotEqual, left, right, span),
            BinOpKind::Lt => return comparison(Comparison::Less, left, right, span),
            BinOpKind::Lte => return comparison(Comparison::LessOrEqual, left, right, span),
            BinOpKind::Gt => return comparison(Comparison::Greater, left, right, span),
            BinOpKind::Gte => return comparison(Comparison::GreaterOrEqual, left, right, span),
            BinOpKind::In => return comparison(Comparison::In, left, right, span),
            BinOpKind::Concat => return filter(arithmetic::CONCATENATE, left, Some(right), span),
            BinOpKind::Add => Operator::Add,
            BinOpKind::Sub => Operator::Subtract,
            BinOpKind::Mul => Operator::Multiply,
            BinOpKind::Div => Operator::Divide,
            BinOpKind::FloorDiv => Operator::FloorDivide,
            BinOpKind::Rem => Operator::Remainder,
            BinOpKind::Pow => Operator::Power,
        };
        filter(operator.symbol(), left, Some(right), span)
    }

    /// `a < b < c` becomes `a < b and b < c`.
    fn chained_comparison(&mut self, node: &Spanned<ast::Compare<'a>>) -> Expr<'a> {
        let span = node.span();
        let mut previous = &node.expr;
        let links = node.ops.iter().map(|link| {
            let left = self.expression(previous);
            let right = self.expression(&link.expr);
            previous = &link.expr;
            let kind = match link.op {
                CompareOpKind::Eq => Comparison::Equal,
                CompareOpKind::Ne => Comparison::NotEqual,
                CompareOpKind::Lt => Comparison::Less,
                CompareOpKind::Lte => Comparison::LessOrEqual,
                CompareOpKind::Gt => Comparison::Greater,
                CompareOpKind::Gte => Comparison::GreaterOrEqual,
                CompareOpKind::In => Comparison::In,
                CompareOpKind::NotIn => {
                    return not(comparison(Comparison::In, left, right, span), span);
                }
            };
            comparison(kind, left, right, span)
        });
        links
            .reduce(|left, right| native(BinOpKind::ScAnd, left, right, span))
            .expect("a chain has links")
    }

    /// An expression of which only the truth matters.
    fn condition(&mut self, expression: &Expr<'a>) -> Expr<'a> {
        let span = expression.span();
        match expression {
            Expr::BinOp(node) if matches!(node.op, BinOpKind::ScAnd | BinOpKind::ScOr) => {
                let left = self.condition(&node.left);
                native(node.op, left, self.condition(&node.right), span)
            }
            _ => match self.expression(expression) {
                boolean @ (Expr::Test(_) | Expr::UnaryOp(_)) => boolean,
                other => test(compare::CONDITION, other, None, span),
            },
        }
    }

    /// The left side of an assignment, where a list is a pattern.
    pub(super) fn target(&mut self, target: &Expr<'a>) -> Expr<'a> {
        match target {
            Expr::List(node) => Expr::List(rebuild!(node as List {
                items: node.items.iter().map(|item| self.target(item)).collect(),
            })),
            _ => self.expression(target),
        }
    }

    /// The parser rounds a literal such as 90071992547409931.25 to a float, so it is read again.
    fn constant(&self, node: &Spanned<ast::Const>) -> Value {
        let span = node.span();
        let is_float = node.value.is_number() && !node.value.is_integer();
        self.source
            .get(span.start_offset as usize..span.end_offset as usize)
            .filter(|_| is_float)
            .and_then(|literal| Number::literal(&literal.replace('_', "")))
            .unwrap_or_else(|| node.value.clone())
    }

    fn macro_declaration(&mut self, node: &Spanned<ast::Macro<'a>>) -> Spanned<ast::Macro<'a>> {
        rebuild!(node as Macro {
            name: node.name,
            args: self.expressions(&node.args),
            defaults: self.expressions(&node.defaults),
            body: self.body(&node.body),
        })
    }

    fn call(&mut self, node: &Spanned<ast::Call<'a>>) -> Spanned<ast::Call<'a>> {
        rebuild!(node as Call {
            expr: self.expression(&node.expr),
            args: self.arguments(&node.args),
        })
    }

    fn arguments(&mut self, arguments: &[CallArg<'a>]) -> Vec<CallArg<'a>> {
        let rewrite = |argument: &CallArg<'a>| match argument {
            CallArg::Pos(value) => CallArg::Pos(self.expression(value)),
            CallArg::Kwarg(name, value) => CallArg::Kwarg(name, self.expression(value)),
            CallArg::PosSplat(value) => CallArg::PosSplat(self.expression(value)),
            CallArg::KwargSplat(value) => CallArg::KwargSplat(self.expression(value)),
        };
        arguments.iter().map(rewrite).collect()
    }

    pub(super) fn body(&mut self, statements: &[Stmt<'a>]) -> Vec<Stmt<'a>> {
        statements.iter().map(|item| self.statement(item)).collect()
    }

    fn expressions(&mut self, items: &[Expr<'a>]) -> Vec<Expr<'a>> {
        items.iter().map(|item| self.expression(item)).collect()
    }

    fn optional(&mut self, expression: &Option<Expr<'a>>) -> Option<Expr<'a>> {
        expression.as_ref().map(|inner| self.expression(inner))
    }

    pub(super) fn note_name(&mut self, kind: &str, name: &str, exists: bool, span: Span) {
        if !exists {
            self.note(|| format!("{kind} {name} is unknown"), span);
        }
    }

    pub(super) fn note(&mut self, reason: impl FnOnce() -> String, span: Span) {
        self.unknown_name.get_or_insert_with(|| (reason(), span));
    }
}

fn filter<'a>(name: &'a str, input: Expr<'a>, argument: Option<Expr<'a>>, span: Span) -> Expr<'a> {
    let node = ast::Filter {
        name,
        expr: Some(input),
        args: argument.into_iter().map(CallArg::Pos).collect(),
    };
    Expr::Filter(Spanned::new(node, span))
}

fn test<'a>(name: &'a str, input: Expr<'a>, argument: Option<Expr<'a>>, span: Span) -> Expr<'a> {
    let node = ast::Test {
        name,
        expr: input,
        args: argument.into_iter().map(CallArg::Pos).collect(),
    };
    Expr::Test(Spanned::new(node, span))
}

fn comparison<'a>(kind: Comparison, left: Expr<'a>, right: Expr<'a>, span: Span) -> Expr<'a> {
    test(kind.operator_name(), left, Some(right), span)
}

fn native<'a>(op: BinOpKind, left: Expr<'a>, right: Expr<'a>, span: Span) -> Expr<'a> {
    Expr::BinOp(Spanned::new(ast::BinOp { op, left, right }, span))
}

fn not(expr: Expr<'_>, span: Span) -> Expr<'_> {
    let op = UnaryOpKind::Not;
    Expr::UnaryOp(Spanned::new(ast::UnaryOp { op, expr }, span))
}

fn is_zero_character(expression: &Expr) -> bool {
    matches!(expression, Expr::Const(constant) if constant.value.as_str() == Some("0"))
}
