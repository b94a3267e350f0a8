//! Each family of forms against the model: a slice by default, everything under `cargo xtask sweep`.

macro_rules! families {
    ($($family:ident)*) => {$(
        #[test]
        fn $family() {
            sweep::sweep(stringify!($family), sweep::model::$family());
        }
    )*};
}

families!(integer bits float approximate compare convert video memory);
