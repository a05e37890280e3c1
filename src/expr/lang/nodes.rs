//! The public formula builder, which constructs the same syntax tree as the parser, without text.

use std::sync::Arc;

use super::imports::{ImportResolver, Imports};
use super::parser::{Kind, NodeId, Tree};
use super::{Formula, Precision, Scope};
use crate::error::usage_error;
use crate::expr::{Dag, Op, Type};
use crate::text::Snippet;
use crate::{Error, ErrorKind, Result, limits};

/// Functions that read or modify the formula's state, so that their order of evaluation matters.
const IMPURE_FUNCTIONS: [&str; 7] = ["st", "ld", "random", "randomi", "while", "taylor", "root"];

/// A number or a vector, in the [`FormulaBuilder`] that created it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Expr(u32);

impl Expr {
    /// Its index among its builder's nodes.
    pub fn index(self) -> u32 {
        self.0
    }

    /// The node with this index.
    pub fn from_index(index: u32) -> Self {
        Self(index)
    }
}

/// Builds a formula node by node, for node editors and other front ends.
///
/// Each node's types are checked as it is added. The result is compiled exactly like the same formula
/// in text form, and shares its pipelines. A node may be used many times.
///
/// ```
/// let mut builder = pixjit::FormulaBuilder::default();
/// let (sample, gain) = (builder.variable("val", 1)?, builder.parameter("gain")?);
/// let product = builder.apply("*", &[sample, gain])?;
///
/// let library = pixjit::Library::default();
/// library.define("louder", builder.finish(product)?);
/// pixjit::Script::parse_with("lut=y=@louder", &library)?.check()?;
/// # Ok::<(), pixjit::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FormulaBuilder {
    nodes: Vec<Node>,
    imports: Arc<Imports>,
}

#[derive(Clone, Debug)]
struct Node {
    kind: Kind,
    name: String,
    operands: Vec<Expr>,
    components: usize,
    /// Its value does not depend on evaluation order, so its uses can share one evaluation.
    is_pure: bool,
}

/// A finished formula, for [`Library::define`](crate::Library::define).
#[derive(Clone, Debug)]
pub struct BuiltFormula(pub(super) Arc<Formula>);

fn validate_identifier(name: &str) -> Result<&str> {
    let is_word = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word {
        Ok(name)
    } else {
        Err(usage_error(format!("`{name}` is not a valid name: use letters, digits and `_`")))
    }
}

impl FormulaBuilder {
    /// A builder whose formulas can also call the functions of the imports `names`.
    pub(crate) fn from_resolver(resolver: &dyn ImportResolver, names: &[&str]) -> Result<Self> {
        let names: Vec<_> = names.iter().map(|name| Snippet::from_text(name)).collect();
        let imports = Imports::resolve(&names, resolver).map_err(Error::without_span)?;
        Ok(Self { nodes: Vec::new(), imports: imports.into() })
    }

    /// A number. Like a number in a formula's text, it is run-time data: changing it does not recompile.
    pub fn number(&mut self, value: f64) -> Result<Expr> {
        self.add_node(Kind::Number(value), "", &[], 1)
    }

    /// The graph's parameter `$name`.
    pub fn parameter(&mut self, name: &str) -> Result<Expr> {
        self.add_node(Kind::Parameter, &format!("${}", validate_identifier(name.trim_start_matches('$'))?), &[], 1)
    }

    /// A variable of the filter, such as `X`, or a constant such as `PI`. It has 1 to 4 components.
    pub fn variable(&mut self, name: &str, components: usize) -> Result<Expr> {
        self.add_node(Kind::Name, validate_identifier(name)?, &[], components)
    }

    /// A function that the filter provides, such as `geq`'s `p`, with the components of its result.
    pub fn sample(&mut self, name: &str, arguments: &[Expr], components: usize) -> Result<Expr> {
        self.add_node(Kind::Call, validate_identifier(name)?, arguments, components)
    }

    /// An operator or a function of the language or of an import, spelled as in a formula's text: `+`, `&&`,
    /// `sin`, `if`, `vec3`. `-` also negates, `;` evaluates its operands in order, and `.xy` selects components.
    pub fn apply(&mut self, name: &str, operands: &[Expr]) -> Result<Expr> {
        let kind = match (super::lexer::find_symbol(name), operands.len()) {
            (Some(";"), 2..) => Kind::Sequence,
            (Some(symbol @ ("-" | "!")), 1) => Kind::Operator(symbol),
            (Some(symbol), 2) if !["(", ")", ",", "=", "!"].contains(&symbol) => Kind::Operator(symbol),
            (None, 1) if name.len() > 1 && name.starts_with('.') => Kind::Swizzle,
            (None, _) if !name.starts_with('.') => validate_identifier(name).map(|_| Kind::Call)?,
            (_, count) => return Err(usage_error(format!("`{name}` is not an operator on {count} operands"))),
        };
        let components = self.infer_components(kind, name, operands).map_err(Error::without_span)?;
        self.add_node(kind, name, operands, components)
    }

    /// 1 for a number, and 2 to 4 for a vector.
    pub fn components(&self, expr: Expr) -> Result<usize> {
        Ok(self.node(expr)?.components)
    }

    /// The formula whose value is `result`. The builder remains usable for other formulas.
    pub fn finish(&self, result: Expr) -> Result<BuiltFormula> {
        self.node(result)?;
        let mut use_counts = vec![0u32; result.0 as usize + 1];
        use_counts[result.0 as usize] = 1;
        for (index, node) in self.nodes[..use_counts.len()].iter().enumerate().rev() {
            // A pure node is evaluated once, however often it is used.
            let evaluation_count = if node.is_pure { use_counts[index].min(1) } else { use_counts[index] };
            for operand in &node.operands {
                let count = &mut use_counts[operand.0 as usize];
                *count = count.saturating_add(evaluation_count);
            }
        }
        let is_shared =
            |index: usize| use_counts[index] > 1 && self.nodes[index].is_pure && !self.nodes[index].operands.is_empty();
        let mut tree = Tree::default();
        let mut statements = Vec::new();
        for index in (0..use_counts.len()).filter(|&index| is_shared(index)) {
            let value = self.emit_subtree(&mut tree, index, is_shared)?;
            statements.push(tree.add_node(Kind::Let, &format!("#{index}"), 0, [value]));
        }
        statements.push(self.emit_subtree(&mut tree, result.0 as usize, is_shared)?);
        tree.add_node(Kind::Sequence, "", 0, statements);
        Ok(BuiltFormula(self.link_formula(&tree).into()))
    }

    fn link_formula(&self, tree: &Tree) -> Formula {
        Formula {
            tree: self.imports.link(tree),
            span: 0..0,
            number_op: Op::Literal,
            imports: Some(self.imports.clone()),
            is_built: true,
        }
    }

    /// Appends `root` and its operands to `tree` in post-order. A shared operand becomes a reference to its `let`.
    fn emit_subtree(&self, tree: &mut Tree, root: usize, is_shared: impl Fn(usize) -> bool) -> Result<NodeId> {
        let mut stack = vec![(root, false)];
        let mut emitted = Vec::new();
        while let Some((index, operands_emitted)) = stack.pop() {
            let node = &self.nodes[index];
            check_size(tree.nodes.len())?;
            if index != root && is_shared(index) {
                emitted.push(tree.add_node(Kind::Name, &format!("#{index}"), 0, []));
            } else if operands_emitted {
                let operands = emitted.split_off(emitted.len() - node.operands.len());
                emitted.push(tree.add_node(node.kind, &node.name, 0, operands));
            } else {
                stack.push((index, true));
                stack.extend(node.operands.iter().rev().map(|operand| (operand.0 as usize, false)));
            }
        }
        Ok(emitted[0])
    }

    /// Builds one operation on placeholder operands, to check its types and count the components of its result.
    fn infer_components(&self, kind: Kind, name: &str, operands: &[Expr]) -> Result<usize> {
        let dag = Dag::default();
        let mut tree = Tree::default();
        let names = ["#1", "#2", "#3", "#4"];
        let vector: Vec<_> = (0..4).map(|index| dag.argument(index, Type::F64)).collect();
        let scope = (0..4).fold(Scope::new(&dag, Precision::Exact), |scope, index| {
            scope.with_vector(names[index], &vector[..=index])
        });
        let operand = |&operand: &Expr| Ok(tree.add_node(Kind::Name, names[self.components(operand)? - 1], 0, []));
        let operands = operands.iter().map(operand).collect::<Result<Vec<_>>>()?;
        tree.add_node(kind, name, 0, operands);
        Ok(self.link_formula(&tree).build_term(&scope)?.len())
    }

    fn node(&self, expr: Expr) -> Result<&Node> {
        self.nodes.get(expr.0 as usize).ok_or_else(|| usage_error(format!("the builder has no node {}", expr.0)))
    }

    fn add_node(&mut self, kind: Kind, name: &str, operands: &[Expr], components: usize) -> Result<Expr> {
        if !(1..=4).contains(&components) {
            return Err(usage_error(format!("a value has 1 to 4 components, not {components}")));
        }
        check_size(self.nodes.len())?;
        let has_effects = kind == Kind::Call && self.imports.calls_any(name, &IMPURE_FUNCTIONS);
        let is_pure = operands
            .iter()
            .try_fold(!has_effects, |all, &operand| Ok::<_, Error>(self.node(operand)?.is_pure && all))?;
        self.nodes.push(Node { kind, name: name.into(), operands: operands.into(), components, is_pure });
        Ok(Expr(self.nodes.len() as u32 - 1))
    }
}

fn check_size(node_count: usize) -> Result<()> {
    if node_count < limits::FORMULA_OPERATIONS {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Limit, format!("the formula has more than {} operations", limits::FORMULA_OPERATIONS)))
}
