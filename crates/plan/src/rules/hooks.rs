//! Which Helm hooks does a hop run?

use stanchion_api::{
    snapshot::{Hook, HookEvent, Snapshot},
    state::Task,
};

use crate::view::ComponentView;

/// The events before and after the apply of a component's next hop.
pub(crate) fn events(component: &ComponentView) -> (HookEvent, HookEvent) {
    match component.versions.installed {
        Some(_) => (HookEvent::PreUpgrade, HookEvent::PostUpgrade),
        None => (HookEvent::PreInstall, HookEvent::PostInstall),
    }
}

pub(crate) fn tasks_for_event(snapshot: &Snapshot, event: HookEvent) -> Vec<Task> {
    let hooks = snapshot.render.hooks.iter().filter(|hook| hook.events.contains(&event));
    tasks(&Vec::from_iter(hooks), event)
}

pub(crate) fn tasks(hooks: &[&Hook], event: HookEvent) -> Vec<Task> {
    let run = |hook: &&Hook| Task::Hook { event, id: hook.manifest.id().clone() };
    let mut tasks = Vec::from_iter(hooks.iter().map(run));
    if hooks.iter().any(|hook| hook.delete_on_success) {
        tasks.push(Task::ClearHooks { event });
    }
    tasks
}
