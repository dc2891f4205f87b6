apiVersion: stanchion.dev/v1alpha1
kind: Bundle
metadata:
  name: velero
spec:
  source:
    helm: {repository: "https://vmware-tanzu.github.io/helm-charts", chart: velero}
  namespace: velero
  values:
    # Stanchion upgrades a chart's CRDs itself, so the Job that does it for Helm is not needed.
    upgradeCRDs: false
  # Each Velero minor upgrades only from the one before. Charts 10, 11 and 12 hold Velero 1.16, 1.17
  # and 1.18.
  releases:
    - version: 10.1.3
      digest: sha256:f647dc80d22b3334c9078b418beb3ff9b2369b265083a54f74869a00b081d157
      upgradeFrom: ">=8.0.0"
      kubernetes: ">=1.16"
    - version: 11.0.0
      digest: sha256:9d0d29a14ab6d3bafdbf2c6efb2cdd5e15702a7d45514f0272d3b15b0e517efa
      upgradeFrom: ">=9.0.0"
      kubernetes: ">=1.16"
    - version: 11.1.0
      digest: sha256:a6da20f4f7d9c6374900adf6de0c79c058e798d4cf6a8dcd5c9588c405d6ed01
      upgradeFrom: ">=9.0.0"
      kubernetes: ">=1.16"
    - version: 11.1.1
      digest: sha256:4e0ac69d95a5a6d54b7332f94b698061759eee649b5b469b4df3ece0507b95a4
      upgradeFrom: ">=9.0.0"
      kubernetes: ">=1.16"
    - version: 11.2.0
      digest: sha256:9278e2472b1a3b50366a76b5dca2afe2fdc599e5c76dd808efacde18572bea64
      upgradeFrom: ">=9.0.0"
      kubernetes: ">=1.16"
    - version: 11.3.1
      digest: sha256:03fc8ff6a1945bede394ade4b6019464b65bd51cdbed918f988c707377d72770
      upgradeFrom: ">=9.0.0"
      kubernetes: ">=1.16"
    - version: 11.3.2
      digest: sha256:7f817d693326f5e7e53182229784eec37a670bc4ea20b33c0ceb7c10d5be94be
      upgradeFrom: ">=9.0.0"
      kubernetes: ">=1.16"
    - version: 11.4.0
      digest: sha256:b15aca7e21bfc6bba68a37eb4026582d920c379ea1f376163c4319823cc3784a
      upgradeFrom: ">=9.0.0"
      kubernetes: ">=1.16"
    - version: 12.0.0
      digest: sha256:a4e0a97c28ca8845f33234373ea8fbde0a28174e98e5d939086c0ec3471fd684
      upgradeFrom: ">=11.0.0"
      kubernetes: ">=1.16"
    - version: 12.0.1
      digest: sha256:d6281a4a722870881c2312ac4814b9d545839a1a74908c4a2aec3dc75483382e
      upgradeFrom: ">=11.0.0"
      kubernetes: ">=1.16"
    - version: 12.0.2
      digest: sha256:510635bab8bcdf427582fad67e5f6c91e4d3316f344f131e5d80f0ad63599ecc
      upgradeFrom: ">=11.0.0"
      kubernetes: ">=1.16"
    - version: 12.0.3
      digest: sha256:f71e688fa4ca22770e739f0a6f837a126d8dbb476cd925f060568f8b7664e9f1
      upgradeFrom: ">=11.0.0"
      kubernetes: ">=1.16"
    - version: 12.1.0
      digest: sha256:cd23589ad1b2d25cdd3220f6866b3f6f4c5683c4c09494e76a14700b33f81f83
      upgradeFrom: ">=11.0.0"
      kubernetes: ">=1.16"
  migrations:
    # Velero 1.17 reads these from a ConfigMap only, and the chart refuses the old keys, even empty.
    - name: maintenance-config-map
      version: 11.0.0
      reversible: true
      values:
        - move:
            from: /configuration/repositoryMaintenanceJob/requests/cpu
            to: /configuration/repositoryMaintenanceJob/repositoryConfigData/global/podResources/cpuRequest
        - move:
            from: /configuration/repositoryMaintenanceJob/requests/memory
            to: /configuration/repositoryMaintenanceJob/repositoryConfigData/global/podResources/memoryRequest
        - move:
            from: /configuration/repositoryMaintenanceJob/limits/cpu
            to: /configuration/repositoryMaintenanceJob/repositoryConfigData/global/podResources/cpuLimit
        - move:
            from: /configuration/repositoryMaintenanceJob/limits/memory
            to: /configuration/repositoryMaintenanceJob/repositoryConfigData/global/podResources/memoryLimit
        - move:
            from: /configuration/repositoryMaintenanceJob/latestJobsCount
            to: /configuration/repositoryMaintenanceJob/repositoryConfigData/global/keepLatestMaintenanceJobs
        - remove: /configuration/repositoryMaintenanceJob/requests
        - remove: /configuration/repositoryMaintenanceJob/limits
        # With only some of the four, Velero starts no maintenance Job. "0" means unbounded.
        - fill:
            path: /configuration/repositoryMaintenanceJob/repositoryConfigData/global/podResources
            with: {cpuRequest: "0", memoryRequest: "0", cpuLimit: "0", memoryLimit: "0"}
