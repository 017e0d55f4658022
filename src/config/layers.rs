//! Settings that are built up in layers, each of which changes just what it names.

use serde::de::DeserializeOwned;

pub trait Layered {
    type Layer: DeserializeOwned;

    fn apply(&mut self, layer: Self::Layer);
}

/// Types that a layer replaces whole.
macro_rules! replaced {
    ($($kind:ty),*) => {$(
        impl $crate::config::layers::Layered for $kind {
            type Layer = Self;

            fn apply(&mut self, layer: Self) {
                *self = layer;
            }
        }
    )*};
}

/// Defines a struct, and its layer: the same fields, all optional.
macro_rules! layered {
    (
        $(#[$about:meta])*
        $name:ident from $layer:ident {
            $($(#[$field_about:meta])* $field:ident: $kind:ty,)*
        }
        $(and { $($(#[$extra_about:meta])* $extra:ident: $extra_kind:ty,)* })?
    ) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$field_about])* pub $field: $kind,)*
            $($($(#[$extra_about])* $extra: $extra_kind,)*)?
        }

        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $layer {
            $($field: Option<<$kind as $crate::config::layers::Layered>::Layer>,)*
        }

        impl $crate::config::layers::Layered for $name {
            type Layer = $layer;

            fn apply(&mut self, layer: $layer) {
                $(if let Some(named) = layer.$field {
                    $crate::config::layers::Layered::apply(&mut self.$field, named);
                })*
            }
        }
    };
}

pub(super) use {layered, replaced};

replaced!(bool, u16, String, Option<String>, indexmap::IndexMap<String, String>);

impl Layered for u64 {
    /// A limit of zero would stop all work.
    type Layer = std::num::NonZeroU64;

    fn apply(&mut self, layer: Self::Layer) {
        *self = layer.get();
    }
}
