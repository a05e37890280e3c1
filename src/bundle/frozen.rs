//! Conversion between the frozen types of a stored format and the types that they store.

use std::ops::Range;

use crate::expr::{Interner, ModuleRef};

/// The modules that a bundle refers to by index.
pub(super) type ModuleTable = Interner<ModuleRef>;

/// The stored form of an in-memory type.
pub(super) trait Frozen: Sized {
    type Live;

    fn from_live(live: &Self::Live, modules: &mut ModuleTable) -> Self;

    /// An error says what is invalid.
    fn to_live(&self, modules: &ModuleTable) -> Result<Self::Live, String>;
}

/// Declares frozen types whose fields or variants correspond one to one with those of an in-memory type.
///
/// `stored => live` names a field or variant that has another name in memory. A tuple variant names its field. The
/// conversions are exhaustive, so changing an in-memory type is a compile error until a format version accounts for it.
macro_rules! frozen {
    ($($(#[$meta:meta])* $keyword:ident $name:ident = $live:path { $($body:tt)* })*) => {
        $(frozen!(@$keyword $(#[$meta])* $name $live { $($body)* });)*
    };
    (@struct $(#[$meta:meta])* $name:ident $live:path { $(
        $(#[$field_meta:meta])* $field:ident $(=> $live_field:ident)?: $ty:ty
    ),* $(,)? }) => {
        $(#[$meta])*
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(super) struct $name { $($(#[$field_meta])* pub $field: $ty),* }

        impl Frozen for $name {
            type Live = $live;

            fn from_live(live: &$live, modules: &mut ModuleTable) -> Self {
                let Self::Live { $($($live_field:)? $field),* } = live;
                Self { $($field: Frozen::from_live($field, modules)),* }
            }

            fn to_live(&self, modules: &ModuleTable) -> Result<$live, String> {
                $(let $field = self.$field.to_live(modules)?;)*
                Ok(Self::Live { $($($live_field:)? $field),* })
            }
        }
    };
    (@enum $(#[$meta:meta])* $name:ident $live:path { $(
        $(#[$variant_meta:meta])* $variant:ident $(($item:ident: $item_ty:ty))? $({ $($field:ident: $ty:ty),* })?
        $(=> $live_variant:ident)?
    ),* $(,)? }) => {
        $(#[$meta])*
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(super) enum $name { $($(#[$variant_meta])* $variant $(($item_ty))? $({ $($field: $ty),* })?),* }

        #[allow(unused_variables)]
        impl Frozen for $name {
            type Live = $live;

            fn from_live(live: &$live, modules: &mut ModuleTable) -> Self {
                match live {$(
                    frozen!(@live [$($live_variant)? $variant] $(($item))? $({ $($field),* })?) => Self::$variant
                        $((Frozen::from_live($item, modules)))? $({ $($field: Frozen::from_live($field, modules)),* })?,
                )*}
            }

            fn to_live(&self, modules: &ModuleTable) -> Result<$live, String> {
                Ok(match self {$(
                    Self::$variant $(($item))? $({ $($field),* })? => frozen!(@live [$($live_variant)? $variant]
                        $(($item.to_live(modules)?))? $({ $($field: $field.to_live(modules)?),* })?),
                )*})
            }
        }
    };
    (@live [$variant:ident $($stored_name:ident)?] $($fields:tt)?) => { Self::Live::$variant $($fields)? };
}
pub(super) use frozen;

macro_rules! store_unchanged {
    ($($ty:ty),*) => {$(
        impl Frozen for $ty {
            type Live = Self;

            fn from_live(live: &Self, _: &mut ModuleTable) -> Self {
                live.clone()
            }

            fn to_live(&self, _: &ModuleTable) -> Result<Self, String> {
                Ok(self.clone())
            }
        }
    )*};
}
store_unchanged!(bool, i32, u32, i64, u64, usize, String, Range<usize>, [u32; 3]);

impl<T: Frozen> Frozen for Vec<T> {
    type Live = Vec<T::Live>;

    fn from_live(live: &Self::Live, modules: &mut ModuleTable) -> Self {
        live.iter().map(|item| T::from_live(item, modules)).collect()
    }

    fn to_live(&self, modules: &ModuleTable) -> Result<Self::Live, String> {
        self.iter().map(|item| item.to_live(modules)).collect()
    }
}

impl<T: Frozen> Frozen for Option<T> {
    type Live = Option<T::Live>;

    fn from_live(live: &Self::Live, modules: &mut ModuleTable) -> Self {
        live.as_ref().map(|item| T::from_live(item, modules))
    }

    fn to_live(&self, modules: &ModuleTable) -> Result<Self::Live, String> {
        self.as_ref().map(|item| item.to_live(modules)).transpose()
    }
}

impl<T: Frozen> Frozen for [T; 2] {
    type Live = [T::Live; 2];

    fn from_live(live: &Self::Live, modules: &mut ModuleTable) -> Self {
        live.each_ref().map(|item| T::from_live(item, modules))
    }

    fn to_live(&self, modules: &ModuleTable) -> Result<Self::Live, String> {
        Ok([self[0].to_live(modules)?, self[1].to_live(modules)?])
    }
}

impl<A: Frozen, B: Frozen> Frozen for (A, B) {
    type Live = (A::Live, B::Live);

    fn from_live(live: &Self::Live, modules: &mut ModuleTable) -> Self {
        (A::from_live(&live.0, modules), B::from_live(&live.1, modules))
    }

    fn to_live(&self, modules: &ModuleTable) -> Result<Self::Live, String> {
        Ok((self.0.to_live(modules)?, self.1.to_live(modules)?))
    }
}
