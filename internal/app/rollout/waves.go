package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// pickWave returns the number and the clusters of the next wave, or no clusters if all have moved.
func pickWave(waves []v1alpha1.Wave, moved []v1alpha1.ClusterRollout, all []v1alpha1.ClusterDelivery) (int32, []string) {
	number, done := int32(1), map[string]bool{}
	for _, c := range moved {
		number, done[c.Name] = c.Wave+1, true
	}
	var left []string
	for _, c := range all {
		if !done[c.Name] {
			left = append(left, c.Name)
		}
	}
	for ; int(number) <= len(waves); number++ {
		names := members(waves[number-1], waves[number:], left, len(all))
		if len(names) == 0 && number == 1 {
			// A misspelt or retired Target must not make a large wave the first.
			names = members(v1alpha1.Wave{Size: new(intstr.FromInt32(1))}, waves[number:], left, len(all))
		}
		if len(names) > 0 {
			return number, names
		}
	}
	if len(waves) > 0 && waves[len(waves)-1].Size != nil {
		return number, members(waves[len(waves)-1], nil, left, len(all))
	}
	return number, left
}

func members(wave v1alpha1.Wave, later []v1alpha1.Wave, left []string, total int) []string {
	if wave.Size == nil {
		return slices.DeleteFunc(slices.Clone(left), func(name string) bool { return !slices.Contains(wave.Targets, name) })
	}
	free := slices.DeleteFunc(slices.Clone(left), func(name string) bool {
		return slices.ContainsFunc(later, func(w v1alpha1.Wave) bool { return slices.Contains(w.Targets, name) })
	})
	size, err := intstr.GetScaledValueFromIntOrPercent(wave.Size, total, true)
	if err != nil || size < 1 {
		size = 1 // The schema refuses such a size. Should one get through, the smallest wave is the safest.
	}
	return free[:min(size, len(free))]
}
