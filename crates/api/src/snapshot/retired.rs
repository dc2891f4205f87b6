//! Keeps what earlier hooks left behind.
//!
//! Helm deletes a hook's object only by its delete policy. Charts rely on that: they render a hook
//! Secret only on install, or only while `lookup` does not find it.

use std::collections::BTreeSet;

use stanchion_model::{Manifest, ObjectId};

use super::{Hook, HookEvent, Render};

impl Render {
    /// Adds the hooks of an earlier render that this one lacks, in a form that is never run or pruned.
    pub fn keep_hooks_of(&mut self, earlier: &Self) {
        let rendered = self.objects.iter().chain(self.hooks.iter().map(|hook| &hook.manifest));
        let mut present: BTreeSet<ObjectId> = rendered.map(|it| it.id().clone()).collect();
        for hook in &earlier.hooks {
            if leaves_an_object(hook) && present.insert(hook.manifest.id().clone()) {
                self.hooks.push(retired(hook));
            }
        }
    }
}

impl Hook {
    /// Whether it is only kept from an earlier render.
    pub fn is_retired(&self) -> bool {
        self.events.is_empty() && self.manifest.unpack().annotation("helm.sh/hook").is_none()
    }
}

fn leaves_an_object(hook: &Hook) -> bool {
    let is_of_uninstall = |event| matches!(event, &HookEvent::PreDelete | &HookEvent::PostDelete);
    let never_ran = !hook.events.is_empty() && hook.events.iter().all(is_of_uninstall);
    let expires = hook.manifest.id().kind.is_job()
        && !hook.manifest.unpack()["spec"]["ttlSecondsAfterFinished"].is_null();
    !(never_ran || expires || hook.delete_on_success)
}

fn retired(hook: &Hook) -> Hook {
    let mut object = hook.manifest.unpack();
    // A rollback finds its hooks by this annotation.
    object.remove("/metadata/annotations/helm.sh~1hook");
    Hook {
        manifest: Manifest::from(&object),
        events: Vec::new(),
        delete_before: false,
        delete_on_success: false,
        delete_on_failure: false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stanchion_model::Object;

    use super::*;

    fn hook(name: &str, events: &[HookEvent]) -> Hook {
        let metadata = json!({"name": name, "annotations": {"helm.sh/hook": "pre-rollback"}});
        Hook {
            manifest: Manifest::from(&Object::new("v1", "Secret", metadata)),
            events: events.to_vec(),
            delete_before: true,
            delete_on_success: false,
            delete_on_failure: false,
        }
    }

    #[test]
    fn a_dropped_hook_is_carried_once_and_runs_at_no_event_nor_at_a_rollback() {
        let install = |name| hook(name, &[HookEvent::PreInstall]);
        let hooks = vec![
            install("dropped"),
            install("still"),
            install("promoted"),
            Hook { delete_on_success: true, ..install("spent") },
            hook("farewell", &[HookEvent::PreDelete]),
        ];
        let old = Render { hooks, ..Render::default() };
        let objects = vec![install("promoted").manifest];
        let new = Render { objects, hooks: vec![install("still")], ..Render::default() };

        let mut first = new.clone();
        first.keep_hooks_of(&old);
        first.keep_hooks_of(&old);
        let [still, carried] = &first.hooks[..] else { panic!("{:?}", first.hooks) };
        assert_eq!((still, &*carried.manifest.id().name), (&install("still"), "dropped"));
        assert_eq!(carried.events, []);
        assert_eq!(carried.manifest.unpack().annotation("helm.sh/hook"), None);

        let mut second = new;
        second.keep_hooks_of(&first);
        assert_eq!(second, first);
    }
}
