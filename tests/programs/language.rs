//! A Rust program that knows its own counts: generics, traits, threads, panics and backtraces.
#![feature(backtrace, bench_black_box)] // for Debian 12's rustc
#![allow(stable_features)]
use std::hint::black_box;
use std::{backtrace::Backtrace, io, panic, thread};

mod geometry {
    pub trait Shape {
        fn area(&self) -> u64;
    }

    pub struct Square(pub u64);

    impl Shape for Square {
        #[inline(never)]
        fn area(&self) -> u64 {
            self.0 * self.0
        }
    }

    #[inline(never)]
    pub fn fibonacci(n: u64) -> u64 {
        std::hint::black_box(if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) })
    }
}

struct Guard;

impl Drop for Guard {
    #[inline(never)]
    fn drop(&mut self) {
        black_box(self);
    }
}

#[inline(never)]
fn fail(n: u64) -> u64 {
    assert!(n % 2 == 0);
    n
}

#[inline(never)]
fn relay(next: fn(u64) -> u64, n: u64) -> u64 {
    next(n) + 1
}

#[inline(never)]
fn guarded(n: u64) -> u64 {
    let _guard = Guard;
    relay(black_box(fail), n)
}

#[inline(never)]
fn count_frames(_: u64) -> u64 {
    Backtrace::force_capture().to_string().lines().count() as u64
}

fn work() -> u64 {
    let square: &dyn geometry::Shape = black_box(&geometry::Square(3));
    let caught: u64 = (0..20).map(|n| panic::catch_unwind(|| guarded(black_box(n))).unwrap_or(1000)).sum();
    caught + square.area() + geometry::fibonacci(black_box(15))
}

fn main() {
    panic::set_hook(Box::new(|_| ()));
    for checkpoint in ["ready", "done"] {
        println!("{checkpoint}");
        io::stdin().read_line(&mut String::new()).unwrap();
        let threads: Vec<_> = (0..3).map(|_| thread::spawn(work)).collect();
        println!("{}", threads.into_iter().map(|each| each.join().unwrap()).sum::<u64>());
        println!("{} lines of backtrace", relay(black_box(count_frames), 0));
        println!("calls language::geometry::fibonacci {}", 3 * 1973);
        println!("calls <language::geometry::Square as language::geometry::Shape>::area 3");
        println!("calls <language::Guard as core::ops::drop::Drop>::drop 60");
        println!("calls language::guarded 60\ncalls language::relay 61\ncalls language::fail 60");
    }
}
