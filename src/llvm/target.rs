//! The triple, GPU and features to compile for.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub triple: String,
    pub cpu: String,
    pub features: String,
}

impl Target {
    pub fn is_amdgpu(&self) -> bool {
        ["amdgcn", "amdgpu"].iter().any(|prefix| self.triple.starts_with(prefix))
    }

    /// Of two settings of a feature, the later wins.
    pub fn add_features(&mut self, features: &str) {
        let all = [&self.features, features].into_iter().filter(|list| !list.is_empty());
        self.features = all.collect::<Vec<_>>().join(",");
    }

    /// clang's `gfx90a:xnack+` is gfx90a with the feature `+xnack`.
    pub fn with_target_id_resolved(self) -> Self {
        let Some((cpu, settings)) = self.cpu.split_once(':') else { return self };
        let mut target = Self { cpu: cpu.to_owned(), features: String::new(), ..self.clone() };
        for setting in settings.split(':') {
            let feature = setting.trim_end_matches(['+', '-']);
            target.add_features(&format!("{}{feature}", &setting[feature.len()..]));
        }
        target.add_features(&self.features);
        target
    }
}
