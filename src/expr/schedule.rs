//! Orders a DAG into a function.
//!
//! Each node is assigned to a region: outside every loop whose iteration it does not depend on, and inside the arm of a
//! conditional if only that arm uses it and the arm is expensive enough for a branch.

use std::collections::HashMap;

use ahash::RandomState;

use super::{Dag, Dependencies, Function, Immediate, Instruction, Op, Type, Value, ValueId};
use crate::cost::{self, CostModel};

/// The maximum nesting of branches, since validators and drivers recurse on it.
const MAX_BRANCH_DEPTH: u32 = 12;

/// Connects a function to the values and buffers outside it.
pub(crate) trait Environment {
    /// Whether the function receives this value instead of computing it.
    fn is_external(&self, value: Value) -> bool;

    /// Returns the instruction that reads an external value. It is called for each use.
    fn read_external(&mut self, value: Value) -> Instruction;

    /// Renumbers an instruction's immediate operand. Its other operands are still node ids.
    fn bind_immediate(&mut self, _instruction: &mut Instruction) {}

    fn costs(&self) -> &CostModel {
        &cost::GPU
    }
}

/// The environment of a function that computes everything but constants.
impl Environment for () {
    fn is_external(&self, value: Value) -> bool {
        value.op() == Op::Const
    }

    fn read_external(&mut self, value: Value) -> Instruction {
        value.instruction()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum RegionKind {
    Function,
    /// Executed when the condition has this value.
    Arm(ValueId, bool),
    /// The body of this loop.
    LoopBody(ValueId),
}

struct Region {
    kind: RegionKind,
    parent: usize,
    depth: u32,
    /// The innermost loop body that contains the region, and the iterations that a node must depend on to stay in it.
    innermost_loop: Option<(usize, Dependencies)>,
    cost: u32,
}

/// A tree of regions, with the function at index 0.
struct Regions {
    all: Vec<Region>,
    children: HashMap<(usize, RegionKind), usize, RandomState>,
    /// The region of each node.
    of_node: Vec<Option<usize>>,
}

#[derive(Clone, Copy)]
enum Item {
    Node(ValueId),
    If(ValueId, bool),
    EndIf,
    BeginLoop(ValueId),
}

/// Returns the function that computes `results` and performs `effects`.
pub(crate) fn schedule(dag: &Dag, results: &[Value], effects: &[Value], environment: &mut dyn Environment) -> Function {
    let roots = [results, effects].concat();
    let order = dag.post_order(&roots, |value| !environment.is_external(value));
    // Without a conditional or a loop there is only one region.
    let items = if order.iter().any(|value| matches!(value.op(), Op::Select | Op::Loop)) {
        Regions::assign(dag, &roots, &order).arrange(&order, environment.costs().min_branch)
    } else {
        order.iter().map(|value| Item::Node(value.id)).collect()
    };

    let mut writer = Writer {
        dag,
        environment,
        instructions: Vec::with_capacity(items.len() * 2),
        indices: vec![None; dag.len()],
        open_branches: Vec::new(),
        open_loops: Vec::new(),
        variables: Vec::new(),
    };
    items.into_iter().for_each(|item| writer.write_item(item));
    let results = results.iter().map(|result| writer.write_operand(result.id)).collect();
    Function { instructions: writer.instructions, results }
}

impl Regions {
    /// Assigns each node to the smallest region that contains all its uses.
    fn assign(dag: &Dag, roots: &[Value], order: &[Value]) -> Self {
        let function = Region { kind: RegionKind::Function, parent: 0, depth: 0, innermost_loop: None, cost: 0 };
        let mut regions = Self { all: vec![function], children: HashMap::default(), of_node: vec![None; dag.len()] };
        roots.iter().for_each(|root| regions.of_node[root.id as usize] = Some(0));
        for node in order.iter().rev() {
            let region = regions.hoist_out_of_loops(regions.of_node[node.id as usize].unwrap_or(0), node.dependencies);
            regions.of_node[node.id as usize] = Some(region);
            regions.all[region].cost += node.op().cost(node.ty());
            let loop_body = (node.op() == Op::Loop).then(|| {
                let definition = &dag.loops[node.instruction.index()];
                let iterations = Dependencies::iterations_from(definition.depth);
                (
                    definition.initial_values().len(),
                    regions.child(region, RegionKind::LoopBody(node.id), Some(iterations)),
                )
            });
            let may_branch = node.op() == Op::Select && regions.all[region].depth < MAX_BRANCH_DEPTH;
            for (index, &child) in node.children().iter().enumerate() {
                let used_in = match loop_body {
                    Some((initial_count, body)) if index >= initial_count => body,
                    _ if may_branch && index > 0 && dag.value(child).op().arity() > 0 => {
                        regions.child(region, RegionKind::Arm(node.instruction.args[0], index == 1), None)
                    }
                    _ => region,
                };
                let other_uses = regions.of_node[child as usize];
                regions.of_node[child as usize] =
                    Some(other_uses.map_or(used_in, |other| regions.common_ancestor(other, used_in)));
            }
        }
        for index in (1..regions.all.len()).rev() {
            let Region { parent, cost, .. } = regions.all[index];
            regions.all[parent].cost += cost;
        }
        regions
    }

    /// The child region of this kind, which is created on first use. `iterations` is set for a loop body.
    fn child(&mut self, parent: usize, kind: RegionKind, iterations: Option<Dependencies>) -> usize {
        *self.children.entry((parent, kind)).or_insert_with(|| {
            let index = self.all.len();
            let outer = &self.all[parent];
            let innermost_loop = iterations.map(|iterations| (index, iterations)).or(outer.innermost_loop);
            self.all.push(Region { kind, parent, depth: outer.depth + 1, innermost_loop, cost: 0 });
            index
        })
    }

    fn common_ancestor(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            let deeper = if self.all[a].depth >= self.all[b].depth { &mut a } else { &mut b };
            *deeper = self.all[*deeper].parent;
        }
        a
    }

    /// The region outside the loops in which a value with these dependencies is invariant.
    fn hoist_out_of_loops(&self, mut region: usize, dependencies: Dependencies) -> usize {
        while let Some((body, iterations)) = self.all[region].innermost_loop
            && !dependencies.intersects(iterations)
        {
            region = self.all[body].parent;
        }
        region
    }

    /// The region, or its nearest ancestor that is not an arm too cheap for a branch.
    fn skip_cheap_arms(&self, mut region: usize, min_branch_cost: u32) -> usize {
        while matches!(self.all[region].kind, RegionKind::Arm(..)) && self.all[region].cost < min_branch_cost {
            region = self.all[region].parent;
        }
        region
    }

    /// Lists the nodes so that each region is contiguous and directly precedes its conditional or loop.
    fn arrange(&self, order: &[Value], min_branch_cost: u32) -> Vec<Item> {
        let mut pending: Vec<Vec<Item>> = vec![Vec::new(); self.all.len()];
        pending[0].reserve(order.len());
        for node in order {
            let assigned = self.of_node[node.id as usize].unwrap_or(0);
            let region = self.skip_cheap_arms(assigned, min_branch_cost);
            let mut flush_child = |kind: RegionKind, opening: Item, closing: Option<Item>| {
                let items = self.children.get(&(assigned, kind)).map(|&child| std::mem::take(&mut pending[child]));
                if let Some(items) = items.filter(|items| !items.is_empty() || closing.is_none()) {
                    pending[region].extend([opening].into_iter().chain(items).chain(closing));
                }
            };
            match node.op() {
                Op::Select => {
                    let condition = node.instruction.args[0];
                    for arm in [true, false] {
                        flush_child(RegionKind::Arm(condition, arm), Item::If(condition, arm), Some(Item::EndIf));
                    }
                }
                Op::Loop => flush_child(RegionKind::LoopBody(node.id), Item::BeginLoop(node.id), None),
                _ => {}
            }
            pending[region].push(Item::Node(node.id));
        }
        pending.swap_remove(0)
    }
}

/// A loop whose body is being written.
struct OpenLoop {
    loop_index: usize,
    /// The index of its [`Op::Loop`].
    start: u32,
    /// The index in [`Writer::variables`] of its first carried variable.
    first_variable: u32,
}

struct Writer<'a> {
    dag: &'a Dag,
    environment: &'a mut dyn Environment,
    instructions: Vec<Instruction>,
    /// For each node, the index of its instruction. For a loop, its [`OpenLoop::first_variable`].
    indices: Vec<Option<u32>>,
    /// The index of each [`Op::If`] that has no [`Op::End`] yet.
    open_branches: Vec<u32>,
    open_loops: Vec<OpenLoop>,
    /// The index of each [`Op::Variable`].
    variables: Vec<u32>,
}

impl Writer<'_> {
    fn push(&mut self, instruction: Instruction) -> u32 {
        self.instructions.push(instruction);
        self.instructions.len() as u32 - 1
    }

    fn push_plain(&mut self, op: Op, ty: Type, operands: &[u32]) -> u32 {
        self.push(Instruction::new(op, ty, operands, Immediate::None))
    }

    fn write_operand(&mut self, id: ValueId) -> u32 {
        self.indices[id as usize].unwrap_or_else(|| {
            let instruction = self.environment.read_external(self.dag.value(id));
            self.push(instruction)
        })
    }

    fn write_item(&mut self, item: Item) {
        match item {
            Item::If(condition, arm) => {
                let condition = self.write_operand(condition);
                let condition = if arm { condition } else { self.push_plain(Op::Not, Type::Bool, &[condition]) };
                let start = self.push_plain(Op::If, Type::Bool, &[condition]);
                self.open_branches.push(start);
            }
            Item::EndIf => {
                let start = self.open_branches.pop().expect("a branch is open");
                let end = self.push_plain(Op::End, Type::Bool, &[]);
                self.instructions[start as usize].immediate = Immediate::Index(end);
            }
            Item::BeginLoop(id) => {
                let loop_index = self.dag.value(id).instruction.index();
                let first_variable = self.variables.len() as u32;
                for &initial in self.dag.loops[loop_index].initial_values() {
                    let value = self.write_operand(initial);
                    let variable = self.push_plain(Op::Variable, self.dag.value(initial).ty(), &[value]);
                    self.variables.push(variable);
                }
                let start = self.push_plain(Op::Loop, Type::Bool, &[]);
                self.open_loops.push(OpenLoop { loop_index, start, first_variable });
            }
            Item::Node(id) => self.indices[id as usize] = Some(self.write_node(self.dag.value(id).instruction)),
        }
    }

    fn write_node(&mut self, mut instruction: Instruction) -> u32 {
        let variable = match (instruction.op, instruction.immediate) {
            (Op::Loop, _) => return self.end_loop(),
            (Op::LoopResult, Immediate::Index(index)) => self.write_operand(instruction.args[0]) + index,
            (_, Immediate::Carried { loop_index, index }) => {
                let open_loop = self.open_loops.iter().find(|open| open.loop_index == loop_index as usize);
                open_loop.expect("the variable's loop is open").first_variable + index
            }
            (op, _) => {
                self.environment.bind_immediate(&mut instruction);
                for operand in &mut instruction.args[..op.arity()] {
                    *operand = self.write_operand(*operand);
                }
                return self.push(instruction);
            }
        };
        self.push_plain(Op::Read, instruction.ty, &[self.variables[variable as usize]])
    }

    fn end_loop(&mut self) -> u32 {
        let OpenLoop { loop_index, start, first_variable } = self.open_loops.pop().expect("a loop is open");
        let definition = &self.dag.loops[loop_index];
        for (variable, &next) in (first_variable as usize..).zip(definition.next_values()) {
            let value = self.write_operand(next);
            self.push_plain(Op::Assign, self.dag.value(next).ty(), &[self.variables[variable], value]);
        }
        let condition = self.write_operand(definition.condition());
        self.push(Instruction::new(Op::Repeat, Type::Bool, &[condition], Immediate::Index(start)));
        first_variable
    }
}
