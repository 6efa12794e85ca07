//! The farm as its users run it: the real binary, Bitcoin Core and libraries. `make test` gets those first.

mod access;
mod behaviours;
mod cache;
mod catalog;
mod compare;
mod export;
mod faults;
mod faulty_adapters;
mod jars;
mod kits;
mod known_failures;
mod main_job;
mod node;
mod own_psbt;
mod planting;
mod processes;
mod rules;
mod s3;
mod served;
mod service;
mod stores;
mod support;
mod sweep_logic;
mod telemetry;
mod tiny;
mod usage;
