//! Functions whose symbols use most of Rust's mangling grammar.
#![allow(uncommon_codepoints, dead_code)]
use std::collections::BTreeMap;

struct Grid<T, const N: usize>([T; N]);

impl<T: Copy, const N: usize> Grid<T, N> {
    fn first(&self) -> T {
        self.0[0]
    }
}

fn of<T: ?Sized>() {}
fn constants<const I: i32, const B: bool, const C: char, const U: u128>() {}
fn größe() {}
fn 関数() {}

fn main() {
    of::<(u8, (i64,), (), [f32; 3], &mut [u16], *const str, *mut char)>();
    of::<for<'a, 'b> unsafe extern "C" fn(&'a u8, &'b i128, ...) -> &'a u8>();
    of::<extern "sysv64" fn() -> !>();
    of::<dyn Iterator<Item = u32> + Send>();
    of::<(Box<dyn for<'a> Fn(&'a u8) -> bool>, Box<dyn for<'a> Fn(&'a u8) -> i8>)>();
    constants::<-5, true, 'x', { u128::MAX }>();
    größe();
    関数();
    let squares: BTreeMap<_, _> = (0..4).map(|n| (n.to_string(), n * n)).collect();
    println!("{:?} {}", squares, Grid([1u8, 2]).first());
}
