//! Kubeconfig files, merged as kubectl merges them: the first that has a name decides all about it.

use std::{
    fmt::Display,
    fs,
    path::{self, Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use stanchion_model::yaml;

use super::entries::{ClusterEntry, ContextEntry, UserEntry};

/// Each document, with the folder that its paths are relative to.
pub(super) struct MergedKubeconfig(Vec<(Value, PathBuf)>);

impl MergedKubeconfig {
    pub fn of(document: Value) -> Self {
        Self(vec![(document, PathBuf::new())])
    }

    pub fn read(paths: &[PathBuf]) -> Result<Self, String> {
        let mut documents = Vec::new();
        for path in paths {
            let unreadable = |cause: &dyn Display| {
                format!("the kubeconfig {} cannot be read: {cause}", path.display())
            };
            let bytes = fs::read(path).map_err(|error| unreadable(&error))?;
            let mut folder = path::absolute(path).map_err(|error| unreadable(&error))?;
            folder.pop();
            let text = yaml::decode(&bytes).map_err(|error| unreadable(&error))?;
            for document in yaml::documents(&text) {
                let document = document.map_err(|error| unreadable(&error))?.value;
                if !document.is_object() {
                    return Err(unreadable(&"it is not a map"));
                }
                documents.push((document, folder.clone()));
            }
        }
        Ok(Self(documents))
    }

    pub fn current_context(&self) -> Option<&str> {
        let mut names = self.0.iter().filter_map(|(file, _)| file["current-context"].as_str());
        names.find(|name| !name.is_empty())
    }

    pub fn context(&self, name: &str) -> Result<ContextEntry, String> {
        let found = self.find("context", name)?;
        Ok(found.ok_or_else(|| format!("the kubeconfig has no context `{name}`"))?.0)
    }

    pub fn cluster(&self, name: &str) -> Result<ClusterEntry, String> {
        let Some((mut cluster, folder)) = self.find::<ClusterEntry>("cluster", name)? else {
            return Err(format!("the kubeconfig has no cluster `{name}`"));
        };
        cluster.certificate_authority = cluster.certificate_authority.map(|path| folder.join(path));
        Ok(cluster)
    }

    /// A user that is not there is anonymous, as it is to kubectl.
    pub fn user(&self, name: &str) -> Result<UserEntry, String> {
        let Some((mut user, folder)) = self.find::<UserEntry>("user", name)? else {
            return Ok(UserEntry::default());
        };
        let files = [&mut user.token_file, &mut user.client_certificate, &mut user.client_key];
        for path in files.into_iter().flatten() {
            *path = folder.join(&path);
        }
        // A bare name is looked up on `PATH`.
        if let Some(exec) = &mut user.exec
            && exec.command.components().count() > 1
        {
            exec.command = folder.join(&exec.command);
        }
        Ok(user)
    }

    /// Only the entries in use are parsed, so a mistake in another does no harm.
    fn find<T: DeserializeOwned>(
        &self,
        kind: &str,
        name: &str,
    ) -> Result<Option<(T, &Path)>, String> {
        for (document, folder) in &self.0 {
            let mut entries = document[format!("{kind}s")].as_array().into_iter().flatten();
            let Some(entry) = entries.find(|entry| entry["name"] == name) else { continue };
            let mut fields = entry[kind].as_object().cloned().unwrap_or_default().into();
            drop_empty_fields(&mut fields);
            // serde's own words would quote the value.
            let parsed = serde_json::from_value(fields).map_err(|_| {
                format!("the kubeconfig's {kind} `{name}` has a field of the wrong type or value")
            })?;
            return Ok(Some((parsed, folder)));
        }
        Ok(None)
    }
}

/// To kubectl, a field that is null or `""` is not set.
fn drop_empty_fields(value: &mut Value) {
    let Some(fields) = value.as_object_mut() else { return };
    fields.retain(|_, field| !field.is_null() && field != "");
    for field in fields.values_mut() {
        drop_empty_fields(field);
    }
}
