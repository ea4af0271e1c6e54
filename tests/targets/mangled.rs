// Rust names: a module, a method and an inlined function.
mod shop {
    pub struct Cart;

    impl Cart {
        #[inline(never)]
        pub fn wait(&self) {
            println!("ready");
            std::io::stdin().read_line(&mut String::new()).unwrap();
        }
    }

    #[inline(always)]
    pub fn visit() {
        Cart.wait();
        std::hint::black_box(0);
    }
}

extern "C" {
    fn prctl(option: i32, value: i64) -> i32;
}

fn main() {
    const PR_SET_PTRACER: i32 = 0x59616d61;
    unsafe { prctl(PR_SET_PTRACER, -1) };
    shop::visit();
}
