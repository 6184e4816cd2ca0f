# The operators that strew knows. Each row has the format of `operators` in strew.yaml, and a fixture in
# fixtures/operators. `version` and `commit` say which source it was read from.
projects:
  - name: Argo Rollouts
    repository: argoproj/argo-rollouts
    version: 1.10.0-rc1
    commit: 9f8d111d8f8e
    operators:
      - group: argoproj.io
        kind: Rollout
        builtin: argoRollout
        replicas: [spec.replicas, 1]
        labels:
          - from: spec.template.metadata.labels
          - perRevision: [rollouts-pod-template-hash]
          - changing:
              - spec.strategy.canary.stableMetadata.labels
              - spec.strategy.canary.canaryMetadata.labels
              - spec.strategy.blueGreen.activeMetadata.labels
              - spec.strategy.blueGreen.previewMetadata.labels
        pod: [spec.template.spec]

  - name: CloudNativePG
    repository: cloudnative-pg/cloudnative-pg
    version: 1.30.0
    commit: a95a534dbe08
    operators:
      - group: postgresql.cnpg.io
        kind: Cluster
        builtin: cnpgCluster
        replicas: [spec.instances, 1]
        labels:
          - set:
              cnpg.io/cluster: "{name}"
              app.kubernetes.io/name: postgresql
              app.kubernetes.io/instance: "{name}"
              app.kubernetes.io/component: database
              app.kubernetes.io/managed-by: cloudnative-pg
          - unknown: [app.kubernetes.io/version]
          - from: spec.inheritedMetadata.labels
          - set: {cnpg.io/podRole: instance}
          - perPod: [cnpg.io/instanceName]
          - late: [role, cnpg.io/instanceRole]
        selector: [cnpg.io/cluster]
        pod: [spec]
        fields:
          nodeSelector: spec.affinity.nodeSelector
          tolerations: spec.affinity.tolerations
          affinity.podAffinity: spec.affinity.additionalPodAffinity
          affinity.podAntiAffinity: spec.affinity.additionalPodAntiAffinity
        silentIf: ["metadata.annotations[cnpg.io/podPatch]"]
      - group: postgresql.cnpg.io
        kind: Pooler
        controller: Deployment
        replicas: [spec.instances, 1]
        strategy: spec.deploymentStrategy
        labels:
          - from: spec.template.metadata.labels
          - set:
              cnpg.io/poolerName: "{name}"
              cnpg.io/cluster: "{spec.cluster.name}"
              cnpg.io/podRole: pooler
              app.kubernetes.io/name: postgresql
              app.kubernetes.io/instance: "{spec.cluster.name}"
              app.kubernetes.io/component: pooler
              app.kubernetes.io/managed-by: cloudnative-pg
        selector: [cnpg.io/poolerName]
        pod: [spec.template.spec]

  - name: Strimzi
    repository: strimzi/strimzi-kafka-operator
    version: 1.2.0
    commit: 8541da1e336b
    operators:
      - group: kafka.strimzi.io
        kind: KafkaNodePool
        builtin: strimziPool
        replicas: [spec.replicas]
        labels:
          - &strimzi-own-labels
            from: metadata.labels
            except: [app.kubernetes.io/*, kustomize.toolkit.fluxcd.io*]
          - set:
              strimzi.io/kind: Kafka
              strimzi.io/cluster: "{metadata.labels[strimzi.io/cluster]}"
              strimzi.io/name: "{metadata.labels[strimzi.io/cluster]}-kafka"
              strimzi.io/component-type: kafka
              strimzi.io/pool-name: "{name}"
              strimzi.io/controller: strimzipodset
              strimzi.io/controller-name: "{metadata.labels[strimzi.io/cluster]}-{name}"
              app.kubernetes.io/name: kafka
              app.kubernetes.io/instance: "{metadata.labels[strimzi.io/cluster]}"
              app.kubernetes.io/part-of: "strimzi-{metadata.labels[strimzi.io/cluster]}"
              app.kubernetes.io/managed-by: strimzi-cluster-operator
          - perPod: [strimzi.io/pod-name]
          - &strimzi-template-labels
            from: spec.template.pod.metadata.labels
            except: [app.kubernetes.io/*, strimzi.io/*]
        selector: [strimzi.io/cluster, strimzi.io/pool-name]
        pod: [spec.template.pod]
        fields: {nodeSelector: ""}
      # Before node pools, the Kafka itself gave the number of brokers.
      - group: kafka.strimzi.io
        kind: Kafka
        when: {spec.kafka.replicas: "*"}
        builtin: strimziKafka
        replicas: [spec.kafka.replicas]
        labels:
          - *strimzi-own-labels
          - set:
              strimzi.io/kind: Kafka
              strimzi.io/cluster: "{name}"
              strimzi.io/name: "{name}-kafka"
              strimzi.io/component-type: kafka
              strimzi.io/pool-name: kafka
              strimzi.io/controller: strimzipodset
              strimzi.io/controller-name: "{name}-kafka"
              strimzi.io/broker-role: "true"
              strimzi.io/controller-role: "false"
              app.kubernetes.io/name: kafka
              app.kubernetes.io/instance: "{name}"
              app.kubernetes.io/part-of: "strimzi-{name}"
              app.kubernetes.io/managed-by: strimzi-cluster-operator
          - perPod: [strimzi.io/pod-name, statefulset.kubernetes.io/pod-name]
          - from: spec.kafka.template.pod.metadata.labels
            except: [app.kubernetes.io/*, strimzi.io/*]
        selector: [strimzi.io/name]
        pod: [spec.kafka.template.pod]
        fields: {nodeSelector: ""}
      - &strimzi-side-pod
        group: kafka.strimzi.io
        kind: Kafka
        part: entity-operator
        each: spec.entityOperator
        replicas: [1]
        labels:
          - *strimzi-own-labels
          - &strimzi-side-labels
            set:
              strimzi.io/kind: Kafka
              strimzi.io/cluster: "{name}"
              app.kubernetes.io/instance: "{name}"
              app.kubernetes.io/part-of: "strimzi-{name}"
              app.kubernetes.io/managed-by: strimzi-cluster-operator
          - set:
              strimzi.io/name: "{name}-entity-operator"
              strimzi.io/component-type: entity-operator
              app.kubernetes.io/name: entity-operator
          - &strimzi-side-template-labels
            from: item.template.pod.metadata.labels
            except: [app.kubernetes.io/*, strimzi.io/*]
        selector: [strimzi.io/name]
        pod: [item.template.pod]
        fields: {nodeSelector: ""}
      - <<: *strimzi-side-pod
        part: kafka-exporter
        each: spec.kafkaExporter
        controller: Deployment
        labels:
          - *strimzi-own-labels
          - *strimzi-side-labels
          - set:
              strimzi.io/name: "{name}-kafka-exporter"
              strimzi.io/component-type: kafka-exporter
              app.kubernetes.io/name: kafka-exporter
          - *strimzi-side-template-labels
      - <<: *strimzi-side-pod
        part: cruise-control
        each: spec.cruiseControl
        controller: Deployment
        labels:
          - *strimzi-own-labels
          - *strimzi-side-labels
          - set:
              strimzi.io/name: "{name}-cruise-control"
              strimzi.io/component-type: cruise-control
              app.kubernetes.io/name: cruise-control
          - *strimzi-side-template-labels
      - group: kafka.strimzi.io
        kind: KafkaConnect
        builtin: strimziConnect
        replicas: [spec.replicas, 3]
        labels:
          - *strimzi-own-labels
          - set:
              strimzi.io/kind: KafkaConnect
              strimzi.io/cluster: "{name}"
              strimzi.io/name: "{name}-connect"
              strimzi.io/component-type: kafka-connect
              strimzi.io/controller: strimzipodset
              strimzi.io/controller-name: "{name}-connect"
              app.kubernetes.io/name: kafka-connect
              app.kubernetes.io/instance: "{name}"
              app.kubernetes.io/part-of: "strimzi-{name}"
              app.kubernetes.io/managed-by: strimzi-cluster-operator
          - perPod: [strimzi.io/pod-name]
          - *strimzi-template-labels
        selector: [strimzi.io/name]
        pod: [spec.template.pod]
        fields: {nodeSelector: ""}

  - name: Prometheus Operator
    repository: prometheus-operator/prometheus-operator
    version: 0.93.0
    commit: 6adcebc5076c
    operators:
      - group: monitoring.coreos.com
        kind: Prometheus
        builtin: prometheus
        controller: StatefulSet
        replicas: [spec.replicas, 1]
        shards: [spec.shards, 1]
        strategy: spec.updateStrategy
        labels:
          - unknown: [app.kubernetes.io/version]
          - from: spec.podMetadata.labels
          - set:
              app.kubernetes.io/name: prometheus
              app.kubernetes.io/instance: "{name}"
              app.kubernetes.io/managed-by: prometheus-operator
              prometheus: "{name}"
              operator.prometheus.io/name: "{name}"
              operator.prometheus.io/shard: "{shard}"
        selector: [prometheus]
        pod: [spec]
      - group: monitoring.coreos.com
        kind: Alertmanager
        controller: StatefulSet
        replicas: [spec.replicas, 1]
        strategy: spec.updateStrategy
        labels:
          - unknown: [app.kubernetes.io/version]
          - from: spec.podMetadata.labels
          - set:
              app.kubernetes.io/name: alertmanager
              app.kubernetes.io/instance: "{name}"
              app.kubernetes.io/managed-by: prometheus-operator
              alertmanager: "{name}"
        selector: [alertmanager]
        pod: [spec]
      - group: monitoring.coreos.com
        kind: ThanosRuler
        controller: StatefulSet
        replicas: [spec.replicas, 1]
        strategy: spec.updateStrategy
        labels:
          - from: spec.podMetadata.labels
          - set:
              app.kubernetes.io/name: thanos-ruler
              app.kubernetes.io/instance: "{name}"
              app.kubernetes.io/managed-by: prometheus-operator
              thanos-ruler: "{name}"
          - unknown: [app.kubernetes.io/version]
        selector: [thanos-ruler]
        pod: [spec]

  - name: RabbitMQ Cluster Operator
    repository: rabbitmq/cluster-operator
    version: 2.22.3
    commit: 06cda8e8e1a9
    operators:
      - group: rabbitmq.com
        kind: RabbitmqCluster
        controller: StatefulSet
        replicas: [spec.override.statefulSet.spec.replicas, spec.replicas, 1]
        strategy: spec.override.statefulSet.spec.updateStrategy
        labels:
          - set:
              app.kubernetes.io/name: "{name}"
              app.kubernetes.io/component: rabbitmq
              app.kubernetes.io/part-of: rabbitmq
          - from: spec.override.statefulSet.spec.template.metadata.labels
        selector: [app.kubernetes.io/name]
        pod: [spec.override.statefulSet.spec.template.spec, spec]
        fields:
          topologySpreadConstraints: spec.override.statefulSet.spec.template.spec.topologySpreadConstraints
          nodeSelector: spec.override.statefulSet.spec.template.spec.nodeSelector
        defaultSpread:
          keys: [topology.kubernetes.io/zone]
          unless: {"metadata.annotations[rabbitmq.com/disable-default-topology-spread-constraints]": "true"}
        quorum: true

  - name: Elastic Cloud on Kubernetes
    repository: elastic/cloud-on-k8s
    version: 3.5.0
    commit: 7b93383d8ec1
    operators:
      - group: kibana.k8s.elastic.co
        kind: Kibana
        controller: Deployment
        replicas: [spec.count, 0]
        labels:
          - from: metadata.labels
            only: metadata.annotations[eck.k8s.alpha.elastic.co/propagate-labels]
          - set:
              common.k8s.elastic.co/type: kibana
              kibana.k8s.elastic.co/name: "{name}"
              kibana.k8s.elastic.co/version: "{spec.version}"
          - from: spec.podTemplate.metadata.labels
        selector: [kibana.k8s.elastic.co/name]
        pod: [spec.podTemplate.spec]

  - name: OpenTelemetry Operator
    repository: open-telemetry/opentelemetry-operator
    version: 0.158.0
    commit: be8944414a87
    operators:
      # In mode `sidecar` it makes no Pods, so no row holds.
      - &collector
        group: opentelemetry.io
        kind: OpenTelemetryCollector
        when: {spec.mode: ""}
        builtin: openTelemetry
        controller: Deployment
        replicas: [spec.replicas, 1]
        autoscaler: spec.autoscaler
        strategy: spec.deploymentUpdateStrategy
        labels: &collector-labels
          - set: {app.kubernetes.io/name: "{name}-collector"}
          - from: metadata.labels
          - set:
              app.kubernetes.io/managed-by: opentelemetry-operator
              app.kubernetes.io/instance: "{namespace}.{name}"
              app.kubernetes.io/part-of: opentelemetry
              app.kubernetes.io/component: opentelemetry-collector
          - unknown: [app.kubernetes.io/version]
        selector: [app.kubernetes.io/instance, app.kubernetes.io/component]
        pod: [spec]
        budget: {from: spec.podDisruptionBudget, maxUnavailable: 1, name: "{name}-collector"}
      - <<: *collector
        when: {spec.mode: deployment}
      - <<: *collector
        when: {spec.mode: statefulset}
        controller: StatefulSet
        strategy: null
      - group: opentelemetry.io
        kind: OpenTelemetryCollector
        when: {spec.mode: daemonset}
        controller: DaemonSet
        strategy: spec.daemonSetUpdateStrategy
        labels: *collector-labels
        selector: [app.kubernetes.io/instance, app.kubernetes.io/component]
        pod: [spec]
      # Only an allocator whose Pods need no shared state gets a budget.
      - &target-allocator
        group: opentelemetry.io
        kind: OpenTelemetryCollector
        part: targetAllocator
        each: spec.targetAllocator
        when: {item.enabled: "true", item.allocationStrategy: least-weighted}
        controller: Deployment
        replicas: [item.replicas, 1]
        labels:
          - set: {app.kubernetes.io/name: "{name}-targetallocator"}
          - from: metadata.labels
          - set:
              app.kubernetes.io/managed-by: opentelemetry-operator
              app.kubernetes.io/instance: "{namespace}.{name}"
              app.kubernetes.io/part-of: opentelemetry
              app.kubernetes.io/component: opentelemetry-targetallocator
          - unknown: [app.kubernetes.io/version]
        selector: [app.kubernetes.io/instance, app.kubernetes.io/component]
        pod: [item]
      - <<: *target-allocator
        when: {item.enabled: "true"}
        budget: {from: item.podDisruptionBudget, maxUnavailable: 1, name: "{name}-targetallocator"}

  - name: Envoy Gateway
    repository: envoyproxy/gateway
    version: 1.9.0
    commit: d32f28294245
    operators:
      - group: gateway.envoyproxy.io
        kind: EnvoyProxy
        when: {spec.provider.kubernetes.envoyDaemonSet: "*"}
        builtin: envoyProxy
        controller: DaemonSet
        strategy: spec.provider.kubernetes.envoyDaemonSet.strategy
        labels:
          - &envoy-labels
            set:
              app.kubernetes.io/name: envoy
              app.kubernetes.io/component: proxy
              app.kubernetes.io/managed-by: envoy-gateway
          - from: spec.provider.kubernetes.envoyDaemonSet.pod.labels
        selector: [app.kubernetes.io/name]
        pod: [spec.provider.kubernetes.envoyDaemonSet.pod]
        silentIf: [spec.provider.kubernetes.envoyDaemonSet.patch, spec.mergeType]
      - group: gateway.envoyproxy.io
        kind: EnvoyProxy
        builtin: envoyProxy
        controller: Deployment
        replicas: [spec.provider.kubernetes.envoyDeployment.replicas, 1]
        autoscaler: spec.provider.kubernetes.envoyHpa
        strategy: spec.provider.kubernetes.envoyDeployment.strategy
        labels:
          - *envoy-labels
          - from: spec.provider.kubernetes.envoyDeployment.pod.labels
        selector: [app.kubernetes.io/name]
        pod: [spec.provider.kubernetes.envoyDeployment.pod]
        budget: {from: spec.provider.kubernetes.envoyPDB}
        silentIf:
          - spec.provider.kubernetes.envoyDeployment.patch
          - spec.provider.kubernetes.envoyPDB.patch
          - spec.mergeType

  - name: VictoriaMetrics Operator
    repository: VictoriaMetrics/operator
    version: 0.74.1
    commit: d0d258c86b5a
    operators:
      - &vm
        group: operator.victoriametrics.com
        kind: VMAlert
        builtin: victoriaMetrics
        controller: Deployment
        replicas: [spec.replicaCount, 1]
        labels:
          - &vm-own-labels {from: spec.podMetadata.labels}
          - &vm-labels
            set:
              app.kubernetes.io/instance: "{name}"
              app.kubernetes.io/component: monitoring
              managed-by: vm-operator
          - set: {app.kubernetes.io/name: vmalert}
        selector: [app.kubernetes.io/name, app.kubernetes.io/instance, app.kubernetes.io/component, managed-by]
        pod: [spec]
        fillSelector: true
        budget: {from: spec.podDisruptionBudget}
      - &vmagent
        <<: *vm
        kind: VMAgent
        when: {spec.daemonSetMode: "true"}
        controller: DaemonSet
        replicas: null
        budget: null
        labels:
          - *vm-own-labels
          - *vm-labels
          - set: {app.kubernetes.io/name: vmagent, shard-num: "{shard}"}
      - &sharded-vmagent
        <<: *vmagent
        when: {spec.statefulMode: "true"}
        controller: StatefulSet
        replicas: [spec.replicaCount, 1]
        shards: [spec.shardCount]
        autoscaler: spec.hpa
        budget: {from: spec.podDisruptionBudget}
      - <<: *sharded-vmagent
        when: null
        controller: Deployment
      - <<: *vm
        kind: VMAlertmanager
        controller: StatefulSet
        labels: [*vm-own-labels, *vm-labels, set: {app.kubernetes.io/name: vmalertmanager}]
      - <<: *vm
        kind: VMAuth
        autoscaler: spec.hpa
        labels: [*vm-own-labels, *vm-labels, set: {app.kubernetes.io/name: vmauth}]
        fillSelector: false
      - &vmcluster
        <<: *vm
        kind: VMCluster
        part: vmstorage
        each: spec.vmstorage
        controller: StatefulSet
        replicas: [item.replicaCount, 1]
        autoscaler: item.hpa
        labels: [from: item.podMetadata.labels, *vm-labels, set: {app.kubernetes.io/name: vmstorage}]
        pod: [item]
        budget: {from: item.podDisruptionBudget}
      - <<: *vmcluster
        part: vmselect
        each: spec.vmselect
        labels: [from: item.podMetadata.labels, *vm-labels, set: {app.kubernetes.io/name: vmselect}]
      - <<: *vmcluster
        part: vminsert
        each: spec.vminsert
        controller: Deployment
        labels: [from: item.podMetadata.labels, *vm-labels, set: {app.kubernetes.io/name: vminsert}]

  - name: OpenKruise
    repository: openkruise/kruise
    version: 1.9.0
    commit: 07169cfac7b9
    operators:
      - group: apps.kruise.io
        kind: CloneSet
        builtin: cloneSet
        replicas: [spec.replicas, 1]
        labels:
          - from: spec.template.metadata.labels
          - perRevision: [pod-template-hash, controller-revision-hash]
          - perPod: [apps.kruise.io/cloneset-instance-id]
          - unknown: [lifecycle.apps.kruise.io/state]
        pod: [spec.template.spec]

  - name: Dragonfly Operator
    repository: dragonflydb/dragonfly-operator
    version: 1.6.1
    commit: b28637d78d82
    operators:
      - group: dragonflydb.io
        kind: Dragonfly
        builtin: dragonfly
        controller: StatefulSet
        replicas: [spec.replicas, 0]
        labels:
          - set:
              app: "{name}"
              app.kubernetes.io/name: dragonfly
              app.kubernetes.io/part-of: dragonfly
          - from: spec.labels
          - from: spec.podMetadata.labels
          - late: [role, master-ip]
        selector: [app, app.kubernetes.io/name]
        pod: [spec]
        budget: {from: spec.pdb, maxUnavailable: 1, name: "{name}"}

  - name: Percona Operator for MySQL
    repository: percona/percona-xtradb-cluster-operator
    version: 1.19.0
    commit: b3b0b10a7c2a
    operators:
      - &xtradb
        group: pxc.percona.com
        kind: PerconaXtraDBCluster
        part: pxc
        each: spec.pxc
        builtin: perconaXtraDb
        controller: StatefulSet
        replicas: [item.size, 0]
        labels:
          - from: item.labels
          - &xtradb-labels
            set:
              app.kubernetes.io/name: percona-xtradb-cluster
              app.kubernetes.io/part-of: percona-xtradb-cluster
              app.kubernetes.io/managed-by: percona-xtradb-cluster-operator
              app.kubernetes.io/instance: "{name}"
          - set: {app.kubernetes.io/component: pxc}
        selector: [app.kubernetes.io/instance, app.kubernetes.io/name, app.kubernetes.io/component]
        pod: [item]
        fields: &percona-fields
          affinity.nodeAffinity: item.affinity.advanced.nodeAffinity
          affinity.podAffinity: item.affinity.advanced.podAffinity
          affinity.podAntiAffinity: item.affinity.advanced.podAntiAffinity
        fillSelector: true
        budget: {from: item.podDisruptionBudget, maxUnavailable: 1, name: "{name}-pxc"}
        quorum: true
      - &xtradb-proxy
        <<: *xtradb
        part: haproxy
        each: spec.haproxy
        when: {item.enabled: "true"}
        labels: [from: item.labels, *xtradb-labels, set: {app.kubernetes.io/component: haproxy}]
        budget: {from: item.podDisruptionBudget, maxUnavailable: 1, name: "{name}-haproxy"}
        quorum: false
      - <<: *xtradb-proxy
        part: proxysql
        each: spec.proxysql
        labels: [from: item.labels, *xtradb-labels, set: {app.kubernetes.io/component: proxysql}]
        budget: {from: item.podDisruptionBudget, maxUnavailable: 1, name: "{name}-proxysql"}

  - name: Percona Operator for MongoDB
    repository: percona/percona-server-mongodb-operator
    version: 1.22.0
    commit: b15af50030bf
    operators:
      - &mongod
        group: psmdb.percona.com
        kind: PerconaServerMongoDB
        each: spec.replsets
        builtin: perconaMongo
        controller: StatefulSet
        replicas: [item.size, 0]
        labels:
          - from: item.labels
          - &mongo-labels
            set:
              app.kubernetes.io/name: percona-server-mongodb
              app.kubernetes.io/part-of: percona-server-mongodb
              app.kubernetes.io/managed-by: percona-server-mongodb-operator
              app.kubernetes.io/instance: "{name}"
          - &replica-set {set: {app.kubernetes.io/replset: "{item.name}"}}
          - set: {app.kubernetes.io/component: mongod}
        selector: [app.kubernetes.io/instance, app.kubernetes.io/replset, app.kubernetes.io/component]
        pod: [item]
        fields: *percona-fields
        fillSelector: true
        budget: {from: item.podDisruptionBudget, maxUnavailable: 1}
        quorum: true
      - <<: *mongod
        part: arbiter
        when: {item.arbiter.enabled: "true"}
        replicas: [item.arbiter.size, 1]
        labels: [from: item.arbiter.labels, *mongo-labels, *replica-set, set: {app.kubernetes.io/component: arbiter}]
        pod: [item.arbiter]
        fields:
          affinity.nodeAffinity: item.arbiter.affinity.advanced.nodeAffinity
          affinity.podAffinity: item.arbiter.affinity.advanced.podAffinity
          affinity.podAntiAffinity: item.arbiter.affinity.advanced.podAntiAffinity
        budget: {from: item.arbiter.podDisruptionBudget, maxUnavailable: 1}
      - <<: *mongod
        part: hidden
        when: {item.hidden.enabled: "true"}
        replicas: [item.hidden.size, 1]
        labels: [from: item.hidden.labels, *mongo-labels, *replica-set, set: {app.kubernetes.io/component: hidden}]
        pod: [item.hidden]
        fields:
          affinity.nodeAffinity: item.hidden.affinity.advanced.nodeAffinity
          affinity.podAffinity: item.hidden.affinity.advanced.podAffinity
          affinity.podAntiAffinity: item.hidden.affinity.advanced.podAntiAffinity
        budget: {from: item.hidden.podDisruptionBudget, maxUnavailable: 1}
      - <<: *mongod
        part: nonvoting
        when: {item.nonvoting.enabled: "true"}
        replicas: [item.nonvoting.size, 1]
        labels: [from: item.nonvoting.labels, *mongo-labels, *replica-set, set: {app.kubernetes.io/component: nonVoting}]
        pod: [item.nonvoting]
        fields:
          affinity.nodeAffinity: item.nonvoting.affinity.advanced.nodeAffinity
          affinity.podAffinity: item.nonvoting.affinity.advanced.podAffinity
          affinity.podAntiAffinity: item.nonvoting.affinity.advanced.podAntiAffinity
        budget: {from: item.nonvoting.podDisruptionBudget, maxUnavailable: 1}
        quorum: false
      - &mongo-config
        <<: *mongod
        part: cfg
        each: spec.sharding.configsvrReplSet
        when: {spec.sharding.enabled: "true"}
        labels:
          - from: item.labels
          - *mongo-labels
          - set: {app.kubernetes.io/replset: cfg, app.kubernetes.io/component: cfg}
      - <<: *mongo-config
        part: mongos
        each: spec.sharding.mongos
        labels: [from: item.labels, *mongo-labels, set: {app.kubernetes.io/component: mongos}]
        selector: [app.kubernetes.io/instance, app.kubernetes.io/component]
        quorum: false
