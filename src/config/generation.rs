//! The settings by which a kustomization's function generates.

use std::sync::OnceLock;

use super::Config;
use crate::systems::{bindy, eck};

pub struct Generation {
    bindy: bindy::BindyOptions,
    eck: eck::EckOptions,
    /// It is made late, since a command may still change the project's settings.
    merged: OnceLock<Config>,
}

impl Generation {
    pub fn new(function: Config) -> Self {
        Self {
            bindy: function.bindy,
            eck: function.eck,
            merged: OnceLock::new(),
        }
    }

    /// The project's settings, with these in place of its own.
    pub fn over(&self, project: &Config) -> &Config {
        self.merged.get_or_init(|| Config {
            bindy: self.bindy.clone(),
            eck: self.eck.clone(),
            ..project.clone()
        })
    }
}
