//! Writes images to planes: by a map pass, or in the stores of the operation that they are computed from.

use std::iter::successors;

use smallvec::SmallVec;

use super::operation::operation_of;
use super::packing::{build_stores, components_in_plane};
use super::{Image, Planner, Size};
use crate::Picture;
use crate::expr::{Dependencies, Value};
use crate::plan::{BufferId, Pass, PassOp, Role, Store, View};

/// A plane to write.
pub(super) struct OutputPlane {
    pub buffer: BufferId,
    /// The size of its first component, which has the most samples.
    size: Size,
    /// One for each element of a pixel.
    pub stores: SmallVec<Store, 4>,
}

/// Planes that one pass writes.
struct PlaneGroup {
    size: Size,
    plane_count: usize,
    stores: Vec<Store>,
    /// The operations that the stores read.
    operations: Vec<usize>,
}

impl<'d> Planner<'d> {
    /// The same image, as loads from planes. A plane that nothing loads is never written.
    pub fn materialize(&self, image: &Image<'d>) -> Image<'d> {
        let find = |index: usize| {
            self.find_materialized(image.components[index], image.picture.component_size(index)).ok_or(())
        };
        Image::try_new(image.picture, find).unwrap_or_else(|()| {
            let format = image.picture.format;
            // No planar format holds padding.
            let picture =
                Picture { format: if format.has_padding() { format } else { format.planar() }, ..image.picture };
            let buffers = self.write_image(&Image { picture, ..image.clone() });
            Image { picture: image.picture, ..self.load_image(picture, &buffers) }
        })
    }

    /// The load of a value from a plane of this size, if it has been written to one.
    pub(super) fn find_materialized(&self, value: Value, size: Size) -> Option<Value<'d>> {
        self.state.borrow().materialized.get(&(value.id, size)).map(|&load| self.dag.value(load))
    }

    /// Returns the buffers that hold an image's planes. A plane that is already in a buffer is not copied.
    pub(super) fn write_image(&self, image: &Image<'d>) -> Vec<BufferId> {
        let picture = image.picture;
        self.dag.outside_loops(|| {
            let reuse = |index: usize| self.reuse_materialized(image.components[index], picture.component_size(index));
            let simplified = Image::new(picture, reuse);
            let mut new_planes = Vec::new();
            let find_or_add = |plane| {
                let existing = self.find_existing_plane(&simplified, plane);
                existing.unwrap_or_else(|| new_planes.push_mut(self.add_output_plane(&simplified, plane)).buffer)
            };
            let buffers: Vec<_> = (0..picture.format.planes()).map(find_or_add).collect();
            self.group_planes(new_planes).into_iter().for_each(|group| self.write_group(group));
            for (index, load) in self.load_image(picture, &buffers).components.into_iter().enumerate() {
                let key = (image.components[index].id, picture.component_size(index));
                self.state.borrow_mut().materialized.entry(key).or_insert(load.id);
            }
            buffers
        })
    }

    /// Replaces the expensive parts of a value that are already in planes with loads.
    fn reuse_materialized(&self, value: Value<'d>, size: Size) -> Value<'d> {
        if self.state.borrow().materialized.is_empty() {
            return value;
        }
        let is_expensive = |part: Value| {
            part == value || part.depends_on(Dependencies::CHANNEL) || part.cost() > self.costs().max_fused_load
        };
        let replace = |old, _: &[Value]| self.find_materialized(old, size).filter(|_| is_expensive(old));
        self.dag.rewrite(&[value], Dependencies::VARYING, replace)[0]
    }

    /// The buffer from which every component of a plane is loaded unchanged.
    fn find_existing_plane(&self, image: &Image<'d>, plane: usize) -> Option<BufferId> {
        let mut buffers = components_in_plane(image.picture.format, plane).map(|index| {
            let value = image.components[index];
            // The chain of first operands leads from a decoded sample to the load of its element.
            let mut operands = successors(Some(value), |value| (value.op().arity() > 0).then(|| value.operand(0)));
            let buffer = operands.find_map(|operand| self.view_of(operand))?.buffer();
            (value == self.load_component(&image.picture, index, buffer)).then_some(buffer)
        });
        buffers.next()?.filter(|&first| buffers.all(|other| other == Some(first)))
    }

    pub(super) fn add_output_plane(&self, image: &Image<'d>, plane: usize) -> OutputPlane {
        let picture = &image.picture;
        let buffer = self.add_plane(Role::Transient, picture, plane);
        let first = components_in_plane(picture.format, plane).next().expect("a plane has a component");
        OutputPlane { buffer, size: picture.component_size(first), stores: build_stores(image, plane, buffer) }
    }

    fn stored_values(&self, stores: &[Store]) -> Vec<Value<'d>> {
        stores.iter().map(|store| self.dag.value(store.value)).collect()
    }

    /// Groups the planes that have the same size and share work.
    fn group_planes(&self, planes: Vec<OutputPlane>) -> Vec<PlaneGroup> {
        let varies_per_pixel = |value: Value| {
            value.depends_on(Dependencies::MEMORY | Dependencies::LOOP_ITERATION)
                || value.dependencies().contains(Dependencies::COLUMN | Dependencies::ROW)
        };
        let has_several_planes = planes.len() > 1;
        let mut groups: Vec<PlaneGroup> = Vec::new();
        // For each node, a bit for each group that evaluates it.
        let mut group_masks = vec![0u8; if has_several_planes { self.dag.len() } else { 0 }];
        for OutputPlane { size, stores, .. } in planes {
            let nodes = match has_several_planes {
                true => self.dag.post_order(&self.stored_values(&stores), varies_per_pixel),
                false => Vec::new(),
            };
            let operations: Vec<_> = nodes.iter().filter_map(|&node| operation_of(node)).collect();
            let shares_work = |index: usize| {
                let shared = nodes.iter().filter(|node| group_masks[node.id as usize] >> index & 1 == 1);
                shared.map(|node| node.op().cost(node.ty())).sum::<u32>() >= self.costs().min_shared_work
                    || operations.iter().any(|operation| groups[index].operations.contains(operation))
            };
            let existing = (0..groups.len()).find(|&index| groups[index].size == size && shares_work(index));
            let index = existing.unwrap_or_else(|| {
                groups.push(PlaneGroup { size, plane_count: 0, stores: Vec::new(), operations: Vec::new() });
                groups.len() - 1
            });
            nodes.iter().for_each(|node| group_masks[node.id as usize] |= 1 << index);
            groups[index].plane_count += 1;
            groups[index].stores.extend(stores);
            groups[index].operations.extend(operations);
        }
        groups
    }

    /// Adds the pass that writes a group of planes.
    fn write_group(&self, PlaneGroup { size, plane_count, mut stores, .. }: PlaneGroup) {
        let values = self.stored_values(&stores);
        // An operation yields one result per position, which excludes a plane with subsampled components.
        let covers_plane = |store: &Store| matches!(store.view, View::Component { size: own, .. } if own == size);
        let operation = self.find_fusable_operation(&values, size);
        let operation = operation.filter(|_| stores.iter().all(covers_plane) && !self.should_split(&values));
        let values = if operation.is_some() { values } else { self.materialize_channels(&values) };
        for (store, value) in stores.iter_mut().zip(self.hoist(&values, size)) {
            store.value = value.id;
        }
        match operation {
            Some(operation) => self.add_operation_pass(operation, stores),
            None => {
                let planes = if plane_count == 1 { "a plane" } else { "planes" };
                self.add_map_pass(format!("{planes} of {}x{}", size.0, size.1), size, stores);
            }
        }
    }

    pub(super) fn add_map_pass(&self, label: String, size: Size, stores: Vec<Store>) {
        let pass = Pass { label, size, level: 0, loads: Vec::new(), op: PassOp::Map, stores };
        self.state.borrow_mut().passes.push(pass);
    }
}
