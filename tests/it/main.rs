//! Tests of the binaries, as a user runs them.

mod cases;
mod check;
mod cluster;
mod combine;
mod conformance;
mod docs;
mod formats;
mod gzip;
mod hadoop;
mod makefiles;
mod manual;
mod map;
mod map_expressions;
mod memory;
mod reduce;
mod run_engine;
mod run_faults;
mod run_options;
mod run_output;
mod run_slots;
mod run_stages;
mod sort;
mod sort_gnu;
mod streams;
mod support;
