package podmeta

// The presets that [Preset] and a policy's preset key accept.
const (
	// PresetAnnotationsFirst prefers annotations, and fills in generated IDs and
	// a default queue. It is the default.
	PresetAnnotationsFirst = "annotations-first"
	// PresetYuniKorn resolves as Apache YuniKorn's scheduler does, and only
	// copies values that it finds.
	PresetYuniKorn = "yunikorn"

	presetNone = "none"
)

// The names of the presets' rules.
const (
	RuleAppID             = "app-id"
	RuleQueue             = "queue"
	RuleDisableStateAware = "disable-state-aware"
)

const (
	yunikornDomain = "yunikorn.apache.org/"
	autogenID      = "yunikorn-" + namespaceSlot + "-autogen"
)

var (
	appIDAnnotation = podKey{Annotation: yunikornDomain + "app-id"}
	appIDLabel      = podKey{Label: yunikornDomain + "app-id"}
	appIDLegacy     = podKey{Label: "applicationId"}
	appIDSpark      = podKey{Label: "spark-app-selector"}

	queueAnnotation = podKey{Annotation: yunikornDomain + "queue"}
	queueLabel      = podKey{Label: yunikornDomain + "queue"}
	queueLegacy     = podKey{Label: "queue"}

	stateAwareAnnotation = podKey{Annotation: yunikornDomain + "disable-state-aware"}
	stateAwareLegacy     = podKey{Label: "disableStateAware"}
)

func current(key podKey) reading { return reading{podKey: key} }

func legacy(key podKey) reading { return reading{podKey: key, Legacy: true} }

func presetRules(name, defaultQueue string) []rule {
	switch name {
	case PresetAnnotationsFirst:
		return []rule{{
			Name:     RuleAppID,
			Sources:  []reading{current(appIDAnnotation), current(appIDLabel), legacy(appIDLegacy), legacy(appIDSpark)},
			Generate: autogenID,
			Fill:     []podKey{appIDAnnotation, appIDLegacy},
		}, {
			Name:    RuleQueue,
			Sources: []reading{current(queueAnnotation), current(queueLabel), legacy(queueLegacy)},
			Default: defaultQueue,
			Fill:    []podKey{queueAnnotation, queueLegacy},
		}, {
			Name:            RuleDisableStateAware,
			Boolean:         true,
			Sources:         []reading{{podKey: stateAwareAnnotation, KeepEmpty: true}, legacy(stateAwareLegacy)},
			TrueIfGenerated: RuleAppID,
			Fill:            []podKey{stateAwareAnnotation},
		}}
	case PresetYuniKorn:
		return []rule{{
			Name:           RuleAppID,
			Sources:        []reading{current(appIDLabel), current(appIDAnnotation), legacy(appIDLegacy), legacy(appIDSpark)},
			Generate:       autogenID,
			Fill:           []podKey{appIDLabel, appIDLegacy},
			schedulerOwned: true,
		}, {
			Name:    RuleQueue,
			Sources: []reading{current(queueLabel), current(queueAnnotation), legacy(queueLegacy)},
			Fill:    []podKey{queueLabel, queueLegacy},
		}}
	}
	return nil
}
