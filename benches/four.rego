# The baseline: four of strew's rules, for conftest.
package main

spec := input.spec

deny contains "a subject names only an issuer" if {
	input.kind == "PlacementPolicy"
	some caller in spec.subjects
	not caller.subject
	not caller.claims
}

deny contains "every cell is permitted" if {
	input.kind == "PlacementPolicy"
	not spec.permittedCells.matchLabels
	not spec.permittedCells.matchExpressions
}

deny contains "no token can be minted" if {
	input.kind == "PlacementPolicy"
	time.parse_duration_ns(spec.tokenTTL.max) < 600e9
}

deny contains "a spread selector misses its own Pods" if {
	wanted := spec.template.spec.topologySpreadConstraints[_].labelSelector.matchLabels
	not object.subset(spec.template.metadata.labels, wanted)
}
