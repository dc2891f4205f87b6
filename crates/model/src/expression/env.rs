//! The CEL functions that an expression may call, and the limits on its size.

use std::sync::{Arc, LazyLock};

use cel::Env;

pub const MAX_LENGTH: usize = 4096;
pub const MAX_NESTING: u16 = 32;

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("the extension adds only new names");
    Arc::new(env)
});
