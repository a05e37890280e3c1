//! The macros that declare filters and their options.

/// Declares a [`Definition`](crate::filters::Definition) constant for each filter.
///
/// ```text
/// /// One-line description.
/// CONSTANT("name", flags…) = |options: OptionsStruct| expression of type Result<Filter>;
/// ```
///
/// The flags are boolean fields of `Definition`, such as `timeline`. A second closure parameter receives the
/// [`Arguments`](super::Arguments).
macro_rules! filters {
    ($(
        $(#[doc = $doc:literal])+
        $constant:ident($name:literal $(, $flag:ident)*) = |$options:tt: $set:ty $(, $arguments:ident)?| $create:expr;
    )+) => {$(
        pub(in crate::filters) const $constant: $crate::filters::Definition = $crate::filters::Definition {
            $($flag: true,)*
            ..$crate::filters::Definition::new::<$set>($name, concat!($($doc),+), |arguments| {
                let $options: $set = arguments.read()?;
                $(let $arguments = arguments;)?
                $create
            })
        };
    )+};
}

/// Declares a struct of options, in positional order, and implements [`OptionSet`](super::OptionSet) for it.
///
/// ```text
/// /// One-line description.
/// radius: i32 = integer(0..=127), "1";            an option, its type from `types`, and its default
/// width as "w|width": Option<Formula> = …;        another name than the field's, with aliases; no default
/// sizes as ["x_size", "y_size"]: [i32; 2] = …;    several options with one type and description
/// precision: Precision = PRECISION, "fast";       a shared option, here with another default
/// sync: FrameSync;                                all options of another struct
/// ```
macro_rules! options {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident {$(
        $(#[doc = $doc:literal])*
        $field:ident $(as $names:tt)?: $field_type:ty $(= $type:expr $(, $default:literal)?)?;
    )+}) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[doc = $doc])* pub $field: $field_type,)+
        }

        const _: () = {
            #[allow(unused_imports)]
            use $crate::filters::options::{OptionSet, Reader, Row, concat_rows, shared::*, types::*};

            const FIELDS: &[&[Row]] =
                &[$(options!(@rows $field [$($names)?] [$($doc)*] [$($type $(, $default)?)?] $field_type)),+];
            const COUNT: usize = {
                let [$($field),+] = FIELDS else { unreachable!() };
                0 $(+ $field.len())+
            };

            impl OptionSet for $name {
                const ROWS: &'static [Row] = &concat_rows::<COUNT>(FIELDS);

                fn read(reader: &mut Reader) -> $crate::Result<Self> {
                    Ok(Self { $($field: options!(@read reader [$($names)?] [$($type)?]),)+ })
                }
            }
        };
    };

    (@rows $field:ident [] [] [] $group:ty) => { <$group>::ROWS };
    (@rows $field:ident [] [] [$shared:expr $(, $default:literal)?] $_:ty) => {
        &[Row { $(default: Some($default),)? ..$shared.row }]
    };
    (@rows $field:ident [] $docs:tt $type:tt $_:ty) => { &[options!(@row stringify!($field), $docs $type)] };
    (@rows $field:ident [[$($names:literal),+]] $docs:tt $type:tt $_:ty) => {
        &[$(options!(@row $names, $docs $type)),+]
    };
    (@rows $field:ident [$names:literal] $docs:tt $type:tt $_:ty) => { &[options!(@row $names, $docs $type)] };

    (@row $names:expr, [$($doc:literal)+] [$type:expr $(, $default:literal)?]) => {
        Row {
            names: $names,
            kind: || $type.kind(),
            default: options!(@default $($default)?),
            description: concat!($($doc),+).trim_ascii(),
        }
    };
    (@default) => { None };
    (@default $default:literal) => { Some($default) };

    (@read $reader:ident [] []) => { OptionSet::read($reader)? };
    (@read $reader:ident [[$($names:literal),+]] [$type:expr]) => { [$(options!(@read $reader [$names] [$type])),+] };
    (@read $reader:ident $names:tt [$type:expr]) => { $reader.read(&$type)? };
}

/// Declares options that several [`options!`] structs use, each as a [`Shared`](super::shared::Shared) constant.
macro_rules! shared_options {
    ($(
        $(#[doc = $doc:literal])+
        $visibility:vis $constant:ident as $names:literal: $value:ty = $type:expr $(, $default:literal)?;
    )+) => {$(
        $(#[doc = $doc])+
        $visibility const $constant: $crate::filters::options::shared::Shared<$value> = {
            use $crate::filters::options::{Row, options, shared::Shared, types::*};
            Shared {
                row: options!(@row $names, [$($doc)+] [$type $(, $default)?]),
                parse: |argument| $type.parse(argument),
            }
        };
    )+};
}

pub(crate) use {filters, options, shared_options};
