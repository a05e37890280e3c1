//! The body of `hole_store`: evaluates a pass's stores for a group of adjacent pixels, and packs them into words.

use smallvec::SmallVec;

use super::memory::locate_sample;
use super::{Lowering, Substitution};
use crate::expr::{Dependencies, Type, Value, status};
use crate::limits;
use crate::plan::{BufferId, Field, Pass, View};

/// The pixels in a group, in every template but those for maps.
pub(super) const GROUP_WIDTH: u32 = 4;

/// Returns a template's argument as the index of a pixel group of this width.
pub(super) fn as_group_index(argument: Value, group_width: u32) -> Value {
    argument.with_limit(limits::FRAME_SIDE / group_width)
}

/// Returns the first two arguments of a template's `hole_store` as a pixel group and a row.
pub(super) fn as_stored_position<'d>(pixel_group: Value<'d>, y: Value<'d>) -> [Value<'d>; 2] {
    [as_group_index(pixel_group, GROUP_WIDTH), y.with_limit(limits::FRAME_SIDE)]
}

/// One store of a pass, to a component of a plane.
#[derive(Clone, Copy)]
struct ComponentStore {
    buffer: BufferId,
    field: Field,
    /// The base-2 logarithm of the pixels that share a sample. It is 1 for the chroma of packed 4:2:2.
    subsampling: i32,
}

/// The stores of a pass that writes planes.
pub(super) struct PlaneStores<'a> {
    pass: &'a Pass,
    /// In the order of the pass's stores, in which those of one plane are adjacent.
    components: SmallVec<ComponentStore, 4>,
}

impl<'a> PlaneStores<'a> {
    pub fn new(pass: &'a Pass) -> Self {
        let mut components = SmallVec::<ComponentStore, 4>::new();
        for store in &pass.stores {
            let View::Component { buffer, field, .. } = store.view else { unreachable!("the pass stores components") };
            let first_step = components.iter().find(|other| other.buffer == buffer).map(|first| first.field.step);
            let subsampling = (field.step / first_step.unwrap_or(field.step)).ilog2() as i32;
            components.push(ComponentStore { buffer, field, subsampling });
        }
        Self { pass, components }
    }

    fn planes(&self) -> impl Iterator<Item = &[ComponentStore]> {
        self.components.chunk_by(|a, b| a.buffer == b.buffer)
    }

    /// The fewest pixels that fill whole words in every plane.
    pub fn min_group_width(&self) -> u32 {
        self.planes().map(|plane| 4 >> plane[0].field.step.trailing_zeros().min(2)).max().unwrap_or(1)
    }
}

impl<'d> Lowering<'d> {
    /// The body of a template's `hole_store(pixel_group, y, ...)`, whose other arguments are the four results for each
    /// channel.
    pub(super) fn build_store_hole(
        &self,
        pass: &Pass,
        pixel_group: Value<'d>,
        y: Value<'d>,
        results: &[[Value<'d>; 4]],
    ) -> Vec<Value<'d>> {
        let position = as_stored_position(pixel_group, y);
        self.store_pixel_group(&PlaneStores::new(pass), GROUP_WIDTH, position, &results[..pass.loads.len()])
    }

    /// The effects that store the pixel group with this index and row.
    pub(super) fn store_pixel_group(
        &self,
        stores: &PlaneStores,
        group_width: u32,
        [group, y]: [Value<'d>; 2],
        results: &[[Value<'d>; 4]],
    ) -> Vec<Value<'d>> {
        let dag = self.dag;
        let group_width = group_width as i32;
        let count_words = |plane: &[ComponentStore]| (group_width * plane[0].field.step / 4) as usize;
        let mut values = stores.pass.stores.iter().map(|store| dag.value(store.value));
        let can_report = values.any(|value| value.depends_on(Dependencies::REPORT) && !value.is_uniform());
        // If the stores can report an error, one more variable counts the pixels.
        let initial = vec![dag.int(0); stores.planes().map(count_words).sum::<usize>() + usize::from(can_report)];
        let mut words = dag.build_counted_loop(dag.int(group_width), &initial, |pixel, words| {
            let channels: Vec<_> = results.iter().map(|channel| pixel.select_from(channel)).collect();
            let position = [group * group_width + pixel, y];
            let mut samples = self.evaluate_stores(stores, position, &channels, can_report).into_iter();
            let mut words = words.to_vec();
            let mut remaining = words.as_mut_slice();
            for plane in stores.planes() {
                let plane_words = remaining.split_off_mut(..count_words(plane)).expect("each plane has its words");
                for (component, sample) in plane.iter().zip(&mut samples) {
                    pack_sample(component.field, sample, pixel >> component.subsampling, plane_words);
                }
            }
            remaining.iter_mut().for_each(|pixel_count| *pixel_count = *pixel_count + 1);
            words
        });
        // lavapipe 22 leaves every loop once an invocation has run 65,535 iterations, so this one may have ended early.
        if let Some(pixel_count) = words.pop_if(|_| can_report) {
            words[0] =
                words[0].report_status(1, pixel_count.equals(group_width).select(0, status::LOOP_LIMIT_EXCEEDED));
        }
        let addresses = stores.planes().flat_map(|plane| {
            let (buffer, count) = (plane[0].buffer, count_words(plane) as i32);
            (0..count).map(move |word| (buffer, self.word_index(buffer, group * count + word, y)))
        });
        addresses.zip(words).flat_map(|((buffer, index), word)| self.store_word(buffer, index, word)).collect()
    }

    /// The sample of each store at one pixel.
    fn evaluate_stores(
        &self,
        stores: &PlaneStores,
        [x, y]: [Value<'d>; 2],
        channels: &[Value<'d>],
        can_report: bool,
    ) -> Vec<Value<'d>> {
        let roots: SmallVec<_, 4> = stores.pass.stores.iter().map(|store| store.value).collect();
        let evaluate =
            |roots, x| self.substitute(roots, Substitution { position: Some([x, y]), channels, arguments: &[] });
        let is_subsampled = stores.components.iter().any(|component| component.subsampling > 0);
        // The padding after the last pixel must not report an error, nor affect a sample that it shares with that pixel.
        let x = if can_report || is_subsampled { x.min(self.dag.size(stores.pass.size)[0] - 1) } else { x };
        if !is_subsampled {
            return evaluate(&roots, x);
        }
        roots
            .chunks(1)
            .zip(&stores.components)
            .map(|(root, component)| evaluate(root, x >> component.subsampling)[0])
            .collect()
    }
}

/// Adds the sample with this index in its pixel group to the group's words.
fn pack_sample<'d>(field: Field, sample: Value<'d>, index: Value<'d>, words: &mut [Value<'d>]) {
    let (word_index, bit) = locate_sample(field, index);
    let bits = match field.ty() {
        Type::F32 => sample.cast(Type::F32).to_bits(),
        _ => sample.cast(Type::I32) & field.mask(),
    };
    let is_single_word = words.len() == 1;
    for (index, word) in (0..).zip(words) {
        *word = *word | if is_single_word { bits << bit } else { word_index.equals(index).select(bits << bit, 0) };
    }
}

/// Converts an operation's result to the `F32` in which templates pass it to `hole_store`.
pub(super) fn encode_result(result: Value) -> Value {
    if result.ty() == Type::I32 { result.int_to_normal_f32() } else { result }
}
