//! The sign of a zero that rounding returns.
//!
//! FFmpeg's `floor`, `ceil` and `trunc` return +0 on x86-64 where IEEE 754 returns -0. Few operations can tell the two
//! apart, so the sign is cleared only in values that may reach one of them.

use super::functions::find_function;
use super::parser::{Kind, Node, Tree};
use super::{Formula, Scope};
use crate::expr::Value;

/// Functions and operators whose result is the same for arguments of -0 and +0.
const SIGN_IGNORING_FUNCTIONS: &[&str] = &[
    "eq", "!=", "lt", "lte", "gt", "gte", "not", "between", "isnan", "isinf", "abs", "sgn", "floor", "ceil", "trunc",
    "step", "hypot", "exp", "exp2", "log", "log2", "log10", "cos", "acos", "cosh", "squish", "gauss", "gcd",
];

/// Replaces -0 with +0, without preventing narrowing.
pub(super) fn clear_zero_sign(value: Value) -> Value {
    let bounds = value.bounds();
    if bounds.min > 0.0 || bounds.max < 0.0 {
        return value;
    }
    match value.as_integer() {
        Some(integer) => integer.cast(value.ty()),
        None => value.equals(0).select(0, value),
    }
}

/// Returns, for each node, whether the formula's result may depend on the sign of a zero that the node evaluates to.
pub(super) fn find_sign_sensitive_nodes(formula: &Formula, scope: &Scope) -> Vec<bool> {
    let tree = &formula.tree;
    let mut is_sensitive = vec![false; tree.nodes.len()];
    is_sensitive[tree.root()] = scope.has_float_result;
    for node in &tree.nodes {
        let is_foreign = node.kind == Kind::Call && formula.is_foreign(tree.name(node));
        if is_foreign || distinguishes_zeros(tree, node) {
            node.children.iter().for_each(|&child| is_sensitive[child] = true);
        }
    }
    if !is_sensitive.contains(&true) {
        return is_sensitive;
    }
    let definitions = tree.nodes.iter().filter(|node| node.kind == Kind::Let);
    let defined_names: ahash::AHashSet<_> = definitions.map(|node| tree.name(node)).collect();
    for (id, node) in tree.nodes.iter().enumerate().rev() {
        let name = tree.name(node);
        // Values are not traced through names and slots, so any that is bound or stored counts as sensitive.
        let is_bound =
            node.kind == Kind::Let || (node.kind == Kind::Call && (name == "st" || defined_names.contains(name)));
        let ignores_sign = || find_function(name).is_some_and(|f| SIGN_IGNORING_FUNCTIONS.contains(&f.names[0]));
        if is_bound || (is_sensitive[id] && !ignores_sign()) {
            node.children.iter().for_each(|&child| is_sensitive[child] = true);
        }
    }
    is_sensitive
}

/// Whether arguments of -0 and +0 can give `node` results that compare unequal. `/` treats a divisor of -0 as +0.
fn distinguishes_zeros(tree: &Tree, node: &Node) -> bool {
    let preserves_non_negative = |node: &Node| match node.kind {
        Kind::Number(number) => number >= 0.0,
        kind => matches!(kind, Kind::Operator("+" | "*" | "/")),
    };
    match (node.kind, tree.name(node), &node.children[..]) {
        (Kind::Call | Kind::Operator(_), "pow" | "^", &[_, exponent]) => {
            !tree.nodes[tree.nodes[exponent].subtree_start..=exponent].iter().all(preserves_non_negative)
        }
        (kind, name, _) => kind == Kind::Call && matches!(name, "atan2" | "smoothstep"),
    }
}
