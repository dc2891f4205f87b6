pub use stanchion_api::images::{images_in, mirror};
