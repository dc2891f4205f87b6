//! Creating a VirtualCluster, and keeping it as declared.

use super::*;

fn values(tree: &VirtualClusterTree, name: &str) -> Value {
    json!(tree.get(name).unwrap().control_plane().unwrap().components[0].values)
}

#[test]
fn each_of_three_levels_is_installed_in_its_parent_on_the_nodes_that_all_above_allow() {
    let tree = VirtualClusterTree::new(three_levels(), false);
    let region = tree.get("region").unwrap().control_plane().unwrap();
    assert_eq!(region.target.unwrap().kubeconfig_secret_ref.name, "continent-kubeconfig");
    assert_eq!(region.components[0].namespace.as_deref(), Some("vc-region"));
    let (values_of_region, both) =
        (values(&tree, "region"), json!({"continent": "europe", "region": "north"}));
    assert_eq!(values_of_region["controlPlane"]["statefulSet"]["scheduling"]["nodeSelector"], both);
    assert_eq!(values_of_region["sync"]["fromHost"]["nodes"]["selector"]["labels"], both);
    // The world chooses no nodes, but must show the real ones to those that do.
    assert_eq!(values(&tree, "world"), json!({"sync": {"fromHost": {"nodes": {"enabled": true}}}}));
    assert_eq!(
        values(&VirtualClusterTree::new([cluster("world", json!({}))], false), "world"),
        json!({})
    );
}

#[test]
fn values_can_turn_node_sync_off_but_cannot_undo_the_node_selector() {
    let nodes = json!({"enabled": false, "selector": {"labels": {"zone": "west", "disk": "fast"}}});
    let given = json!({"sync": {"fromHost": {"nodes": nodes}}, "gone": null});
    let spec = json!({"nodeSelector": {"zone": "east"}, "values": given});
    let all = values(&VirtualClusterTree::new([cluster("dev", spec)], false), "dev");
    let labels = json!({"zone": "east", "disk": "fast"});
    assert_eq!(
        all["sync"]["fromHost"]["nodes"],
        json!({"enabled": false, "selector": {"labels": labels}})
    );
    assert_eq!(all.get("gone"), Some(&Value::Null));
}

#[test]
fn a_contradiction_of_a_grandparent_is_refused() {
    let town = cluster("town", json!({"parent": "region", "nodeSelector": {"continent": "asia"}}));
    let tree = VirtualClusterTree::new(three_levels().into_iter().chain([town]), false);
    assert_eq!(
        decide(tree.get("town").unwrap(), &nothing_observed()),
        (Reason::InvalidSpec, vec![])
    );
}

#[test]
fn a_cycle_refuses_all_that_are_in_or_under_it_and_holds_up_no_deletion() {
    let parents = [("a", "b"), ("b", "c"), ("c", "a"), ("under", "a"), ("own", "own")];
    let all = parents.map(|(name, parent)| cluster(name, json!({"parent": parent})));
    let (intact, going) = (
        VirtualClusterTree::new(all.clone(), false),
        VirtualClusterTree::new(all.map(deleted), false),
    );
    for (name, _) in parents {
        let refused = decide(intact.get(name).unwrap(), &nothing_observed());
        assert_eq!(refused, (Reason::DependencyCycle, vec![]));
        assert_eq!(decide(going.get(name).unwrap(), &nothing_observed()).1, ["release"]);
    }
}

#[test]
fn a_child_starts_only_with_a_kubeconfig_that_its_parent_published() {
    let tree = VirtualClusterTree::new(three_levels(), false);
    let continent = tree.get("continent").unwrap();
    let with = |parent_secret| {
        decide(continent, &ObservedVirtualCluster { parent_secret, ..nothing_observed() })
    };
    assert_eq!(with(None), (Reason::DependencyNotReady, vec![]));
    assert_eq!(with(Some(localhost_export())), (Reason::DependencyNotReady, vec![]));
    let published = running(tree.get("world").unwrap()).secret;
    assert_eq!(with(published).1, ["create continent-control-plane"]);
}

#[test]
fn a_tenant_on_the_hub_stays_in_its_namespace_which_holds_one_cluster() {
    let tree =
        VirtualClusterTree::new(three_levels().into_iter().chain([cluster("x", json!({}))]), true);
    let [world, continent, x] = ["world", "continent", "x"].map(|name| tree.get(name).unwrap());
    assert_eq!([world.host_namespace(), continent.host_namespace()], ["team", "vc-continent"]);
    assert_eq!(decide(world, &nothing_observed()).1, ["create world-control-plane"]);
    assert_eq!(decide(x, &nothing_observed()), (Reason::OwnershipConflict, vec![]));
    let late = ObservedVirtualCluster {
        host_namespace_holder: Some("x".to_owned()),
        ..nothing_observed()
    };
    assert_eq!(decide(world, &late), (Reason::OwnershipConflict, vec![]));
}

#[test]
fn it_is_ready_and_at_rest_only_while_its_api_answers_and_its_parts_are_current() {
    let tree = VirtualClusterTree::new(three_levels(), false);
    let me = tree.get("region").unwrap();
    assert_eq!(decide(me, &running(me)), (Reason::Ready, vec![]));
    let silent = ObservedVirtualCluster { access: nothing_observed().access, ..running(me) };
    assert_eq!(decide(me, &silent), (Reason::TargetUnreachable, vec![]));
    let mut behind = running(me);
    behind.components.as_mut().unwrap().json_mut()["metadata"]["generation"] = 2.into();
    assert_eq!(decide(me, &behind), (Reason::Progressing, vec![]));
    let mut stale = running(me);
    stale.secret.as_mut().unwrap().set_label("removed", "since");
    assert_eq!(decide(me, &stale).1, ["replace region-kubeconfig"]);
    let foreign = ObservedVirtualCluster { secret: Some(localhost_export()), ..running(me) };
    assert_eq!(decide(me, &foreign), (Reason::OwnershipConflict, vec![]));
}

#[test]
fn the_kubeconfig_leads_from_the_hub_to_the_api_and_always_verifies_it() {
    let far = cluster("far", json!({"target": {"kubeconfigSecretRef": {"name": "spoke"}}}));
    let others = [far, cluster("farther", json!({"parent": "far"}))];
    let tree = VirtualClusterTree::new(three_levels().into_iter().chain(others), false);
    let access = |name, export: Object, service: Object| {
        let access = tree.get(name).unwrap().access(Some(&export), Some(&service));
        let read =
            |access: ApiAccess| serde_json::from_slice::<Value>(access.kubeconfig()).unwrap();
        access.map(read).map_err(|fault| fault.reason)
    };
    let nested = access("region", localhost_export(), service("LoadBalancer", "fd00::9")).unwrap();
    assert_eq!(nested["users"][0]["user"], json!({"token": "hush"}));
    assert_eq!(
        nested["clusters"][0]["cluster"],
        json!({"server": "https://[fd00::9]:443", "tls-server-name": "region.vc-region", "certificate-authority-data": "Q0E="})
    );
    let balanced =
        access("farther", localhost_export(), service("LoadBalancer", "10.0.0.9")).unwrap();
    assert_eq!(balanced["clusters"][0]["cluster"]["server"], "https://lb.example.com:443");
    let chosen = export("https://far.example.com", "Q0E=");
    assert_eq!(
        access("far", chosen, service("NodePort", "10.0.0.9")).unwrap()["clusters"][0]["cluster"],
        json!({"server": "https://far.example.com", "certificate-authority-data": "Q0E="})
    );
    let insecure = export("https://localhost:8443", "");
    assert_eq!(access("world", insecure, service("", "10.0.0.9")), Err(Reason::InvalidSpec));
    for server in ["https://admin:hush@far.example.com", "https://far.example.com/?token=hush"] {
        let fault = tree.get("far").unwrap().access(Some(&export(server, "Q0E=")), None).err();
        assert!(
            fault
                .is_some_and(|it| it.reason == Reason::InvalidSpec && !it.message.contains("hush"))
        );
    }
    assert_eq!(access("world", localhost_export(), service("", "None")), Err(Reason::Progressing));
    assert_eq!(access("world", service("", ""), service("", "")), Err(Reason::Unhealthy));
}

#[test]
fn deleting_its_control_plane_takes_nothing_along_and_no_part_has_an_owner() {
    let tree = VirtualClusterTree::new([cluster("dev", json!({"deletionPolicy": "Purge"}))], false);
    let me = tree.get("dev").unwrap();
    let ObservedVirtualCluster { control_plane, components, secret, .. } = running(me);
    let parts = [control_plane, components, secret].map(Option::unwrap);
    assert!(parts.iter().all(|part| part["metadata"]["ownerReferences"].is_null()));
    let [control_plane, components, _] = parts;
    assert_eq!(control_plane["spec"]["deletionPolicy"], "Orphan");
    assert_eq!(components["spec"]["deletionPolicy"], "Purge");

    assert_eq!(orphaned_control_plane_owner(&control_plane), None);
    let going = deleted(control_plane);
    assert_eq!(orphaned_control_plane_owner(&going), Some("dev"));
    assert_eq!(
        orphaned_control_plane_owner(&going.clone().with("spec", components["spec"].clone())),
        None
    );
    assert_eq!(
        orphaned_control_plane_owner(&deleted(components).with("spec", going["spec"].clone())),
        None
    );
}
