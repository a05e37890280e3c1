//! The parser. Nodes are stored in an arena, so that dropping a deep tree does not recurse.

use std::cell::RefCell;
use std::ops::Range;

use ahash::AHashMap;
use chumsky::error::Cheap;
use chumsky::prelude::*;
use smallvec::SmallVec;

use super::lexer::{Token, Tokens, lex};
use crate::error::{FileId, Span};
use crate::text::Snippet;
use crate::{Error, ErrorKind, Result, limits};

/// An index into [`Tree::nodes`].
pub(super) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Number(f64),
    Name,
    Parameter,
    /// A function of its children.
    Call,
    /// An operator on one or two children.
    Operator(&'static str),
    Swizzle,
    /// Evaluates its children in order, and has the value of the last.
    Sequence,
    /// Binds a name to its last child. Any other children are parameter names, and make it a function.
    Let,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub kind: Kind,
    /// The byte range of its name, number or operator in the tree's text.
    pub token: Range<usize>,
    pub children: SmallVec<NodeId, 3>,
    /// The first node of its subtree, which is the range `subtree_start..=id`.
    pub subtree_start: NodeId,
}

/// A syntax tree, with children before parents and the root last.
#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    text: Snippet,
    pub nodes: Vec<Node>,
    /// The nodes that were copied from imported files. All other nodes are from the text that was parsed.
    imported_nodes: Vec<(Range<NodeId>, FileId)>,
}

impl Tree {
    /// A node's name, with the `$` of a parameter and the dot of a swizzle.
    pub fn name(&self, node: &Node) -> &str {
        &self.text.as_str()[node.token.clone()]
    }

    /// The source span of a node's name, number or operator.
    pub fn span(&self, id: NodeId) -> Span {
        let file = self.imported_nodes.iter().find(|(nodes, _)| nodes.contains(&id)).map(|&(_, file)| file);
        Span { file, range: self.text.source_span(self.nodes[id].token.clone()) }
    }

    /// An [`ErrorKind::Text`] error at node `id`.
    pub fn error_at(&self, id: NodeId, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Text, message).or_span(self.span(id))
    }

    pub fn root(&self) -> NodeId {
        self.nodes.len() - 1
    }

    /// The variables and calls that are not in the scope of a `let` or a function parameter of their name.
    pub fn find_unbound_references(&self) -> Vec<&Node> {
        // A scope ends at the node that declares it, so in reverse order only its first node matters. Variables and
        // functions have separate namespaces, and the key's flag is true for a function.
        let mut scope_starts: AHashMap<(&str, bool), NodeId> = AHashMap::new();
        let mut references = Vec::new();
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let mut declare = |declaration: &Node, is_function: bool, start: NodeId| {
                let earliest = scope_starts.entry((self.name(declaration), is_function)).or_insert(start);
                *earliest = start.min(*earliest);
            };
            match (node.kind, &node.children[..]) {
                (Kind::Sequence, statements) => {
                    for &statement in statements.iter().filter(|&&child| self.nodes[child].kind == Kind::Let) {
                        let definition = &self.nodes[statement];
                        declare(definition, definition.children.len() > 1, statement + 1);
                    }
                }
                (Kind::Let, [parameters @ .., _]) => {
                    parameters.iter().for_each(|&parameter| declare(&self.nodes[parameter], false, parameter));
                }
                (Kind::Name | Kind::Call, _) => {
                    let scope_start = scope_starts.get(&(self.name(node), node.kind == Kind::Call));
                    references.extend(scope_start.is_none_or(|&start| id < start).then_some(node));
                }
                _ => {}
            }
        }
        references
    }

    /// Appends a node whose name is at `source_offset`. Its children must be the subtrees immediately before it.
    pub fn add_node(
        &mut self,
        kind: Kind,
        name: &str,
        source_offset: usize,
        children: impl IntoIterator<Item = NodeId>,
    ) -> NodeId {
        let start = self.text.as_str().len();
        name.char_indices().for_each(|(offset, character)| self.text.push(character, source_offset + offset));
        push_node(&mut self.nodes, kind, start..start + name.len(), children)
    }

    /// Appends a copy of the subtree at `root` of `source`, which was parsed from `file`. Returns the root of the copy.
    pub fn copy_subtree(&mut self, source: &Self, root: NodeId, file: Option<FileId>) -> NodeId {
        let source_first = source.nodes[root].subtree_start;
        let copy_first = self.nodes.len();
        for (id, node) in (source_first..).zip(&source.nodes[source_first..=root]) {
            let children = node.children.iter().map(|child| child - source_first + copy_first);
            self.add_node(node.kind, source.name(node), source.span(id).range.start, children);
        }
        self.imported_nodes.extend(file.map(|file| (copy_first..self.nodes.len(), file)));
        self.root()
    }
}

fn push_node(
    nodes: &mut Vec<Node>,
    kind: Kind,
    token: Range<usize>,
    children: impl IntoIterator<Item = NodeId>,
) -> NodeId {
    let id = nodes.len();
    let children: SmallVec<NodeId, 3> = children.into_iter().collect();
    let subtree_start = children.first().map_or(id, |&child| nodes[child].subtree_start);
    nodes.push(Node { kind, token, children, subtree_start });
    id
}

pub(super) fn parse(source: &Snippet) -> Result<Tree> {
    let lexed = lex(source)?;
    check_parentheses(&lexed)?;
    let arena = Arena { nodes: RefCell::new(Vec::with_capacity(lexed.tokens.len())), token_ranges: &lexed.ranges };
    match lexed.tokens[..] {
        // Most options are one number or name, for which constructing the grammar would dominate the time.
        [Token::Number(number)] => arena.add_node(Kind::Number(number), 0, []),
        [Token::Name] => arena.add_node(Kind::Name, 0, []),
        _ => {
            let parsed = grammar(&arena, &lexed.tokens).parse(&lexed.tokens).into_result();
            parsed.map_err(|errors| unexpected_token_error(&lexed, errors[0].span().start))?
        }
    };
    Ok(Tree { nodes: arena.nodes.take(), text: lexed.text, imported_nodes: Vec::new() })
}

struct Arena<'a> {
    nodes: RefCell<Vec<Node>>,
    token_ranges: &'a [Range<usize>],
}

impl Arena<'_> {
    fn add_node(&self, kind: Kind, token_index: usize, children: impl IntoIterator<Item = NodeId>) -> NodeId {
        push_node(&mut self.nodes.borrow_mut(), kind, self.token_ranges[token_index].clone(), children)
    }
}

type Extra = extra::Err<Cheap>;

/// One of these symbols, and its token's index.
fn symbol<'a>(symbols: &'static [&'static str]) -> impl Parser<'a, &'a [Token], (&'static str, usize), Extra> + Copy {
    any().try_map(move |token, span: SimpleSpan| match token {
        Token::Symbol(symbol) if symbols.contains(&symbol) => Ok((symbol, span.start)),
        _ => Err(Cheap::new(span)),
    })
}

/// The index of a token of this kind.
fn index_of<'a>(token: Token) -> impl Parser<'a, &'a [Token], usize, Extra> + Copy {
    just(token).to_span().map(|span: SimpleSpan| span.start)
}

/// A formula in which FFmpeg's rules for signs hold: one sign may open a factor or an exponent,
/// and a second is legal only as part of a number.
fn grammar<'a>(arena: &'a Arena, tokens: &'a [Token]) -> impl Parser<'a, &'a [Token], NodeId, Extra> {
    let binary = |left, ((operator, index), right)| arena.add_node(Kind::Operator(operator), index, [left, right]);
    let prefix = |(operator, index), operand| match operator {
        "+" => operand,
        _ => arena.add_node(Kind::Operator(operator), index, [operand]),
    };
    let signed = move |(sign, operand): (Option<_>, NodeId)| sign.map_or(operand, |sign| prefix(sign, operand));
    let sign = symbol(&["+", "-"]);
    let (open, comma, close) = (symbol(&["("]), symbol(&[","]), symbol(&[")"]));
    let name = index_of(Token::Name);

    recursive(|sequence| {
        let number = select! { Token::Number(number) => number }.map_with(|number, extra| {
            let span: SimpleSpan = extra.span();
            arena.add_node(Kind::Number(number), span.start, [])
        });
        let arguments = sequence.clone().separated_by(comma).collect::<Vec<_>>().delimited_by(open, close);
        let primary = choice((
            name.then(arguments.or_not()).map(|(index, arguments)| match arguments {
                Some(arguments) => arena.add_node(Kind::Call, index, arguments),
                None => arena.add_node(Kind::Name, index, []),
            }),
            sign.or_not().then(number).map(signed),
            sequence.delimited_by(open, close),
            index_of(Token::Parameter).map(|index| arena.add_node(Kind::Parameter, index, [])),
        ));
        let swizzled = primary
            .foldl(index_of(Token::Swizzle).repeated(), |vector, index| arena.add_node(Kind::Swizzle, index, [vector]));
        let atom = symbol(&["!"]).repeated().foldr(swizzled, prefix).boxed();
        let power =
            atom.clone().foldl(symbol(&["^"]).then(sign.or_not().then(atom).map(signed)).repeated(), binary).boxed();
        let factor = sign.or_not().then(power.clone()).map(signed);
        let more_factors = symbol(&["*", "/", "%"]).then(factor.clone()).repeated();
        let unsigned_term = power.foldl(more_factors.clone(), binary);
        let mut level = factor.foldl(more_factors, binary).foldl(sign.then(unsigned_term).repeated(), binary).boxed();
        // Most formulas have none of these operators, and skip their precedence levels.
        let is_used =
            |operators: &&[&str]| tokens.iter().any(|token| matches!(token, Token::Symbol(s) if operators.contains(s)));
        for operators in [&["<", "<=", ">", ">="][..], &["==", "!="], &["&&"], &["||"]].into_iter().filter(is_used) {
            level = level.clone().foldl(symbol(operators).then(level).repeated(), binary).boxed();
        }

        let parameter = name.map(|index| arena.add_node(Kind::Name, index, []));
        let parameters = parameter.separated_by(comma).at_least(1).collect::<Vec<_>>().delimited_by(open, close);
        let definition = just(Token::Let)
            .ignore_then(name)
            .then(parameters.or_not())
            .then_ignore(symbol(&["="]))
            .then(level.clone())
            .map(|((index, parameters), value)| {
                arena.add_node(Kind::Let, index, parameters.into_iter().flatten().chain([value]))
            });
        let statement = definition.or(level);
        let rest = symbol(&[";"]).then(statement.clone()).repeated().collect::<Vec<_>>();
        statement.then(rest).map(|(first, rest)| match rest.first() {
            Some(&((_, index), _)) => arena.add_node(
                Kind::Sequence,
                index,
                [first].into_iter().chain(rest.iter().map(|&(_, statement)| statement)),
            ),
            None => first,
        })
    })
}

/// Finds unbalanced parentheses, which the grammar would report at a misleading span.
fn check_parentheses(lexed: &Tokens) -> Result<()> {
    let token_span = |index: usize| lexed.text.source_span(lexed.ranges[index].clone());
    let mut open = Vec::new();
    for (index, token) in lexed.tokens.iter().enumerate() {
        match token {
            Token::Symbol("(") if open.len() == limits::NESTING => {
                let message = format!("the formula has more than {} levels of nested parentheses", limits::NESTING);
                return Err(Error::new(ErrorKind::Limit, message).at(token_span(index)));
            }
            Token::Symbol("(") => open.push(index),
            Token::Symbol(")") if open.pop().is_none() => {
                return Err(Error::text(token_span(index), "this `)` has no matching `(`")
                    .with_help("remove it, or add a `(` before it"));
            }
            _ => {}
        }
    }
    open.pop().map_or(Ok(()), |index| {
        Err(Error::text(token_span(index), "this `(` is never closed").with_help("add the missing `)`"))
    })
}

/// Describes a syntax error at the token with this `index`, which may be the end of the input.
fn unexpected_token_error(lexed: &Tokens, index: usize) -> Error {
    let Some(range) = lexed.ranges.get(index) else {
        return match lexed.ranges.last() {
            Some(last) => {
                Error::text(lexed.text.source_span(last.clone()), "expected a value, got the end of the formula")
            }
            None => Error::text(lexed.text.span(), "the formula is empty"),
        };
    };
    let found = &lexed.text.as_str()[range.clone()];
    let previous = index.checked_sub(1).map(|previous| lexed.tokens[previous]);
    let follows_value = matches!(
        previous,
        Some(Token::Number(_) | Token::Name | Token::Parameter | Token::Swizzle | Token::Symbol(")"))
    );
    let help = match (previous, lexed.tokens[index]) {
        (Some(Token::Let), _) | (_, Token::Let) => "a definition is `let name = value;` or `let name(a, b) = value;`",
        (_, Token::Symbol("=")) => "compare with `==`; name a value with `let name = value;`",
        (Some(Token::Symbol("*")), Token::Symbol("*")) => "a power is written `a^b`",
        (Some(Token::Symbol("+" | "-")), Token::Name | Token::Parameter | Token::Symbol("(" | "+" | "-")) => {
            "two signs in a row may only come before a number; use parentheses, as in `a-(-b)`"
        }
        (_, Token::Symbol(",")) if follows_value => {
            "a comma belongs between a function's arguments; `;` separates statements"
        }
        _ if follows_value => "an operator is missing before it",
        _ => "a value is missing before it",
    };
    Error::text(lexed.text.source_span(range.clone()), format!("unexpected `{found}`")).with_help(help)
}
