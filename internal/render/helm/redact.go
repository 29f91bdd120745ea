package helm

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// shortestSecret spares the words and digits that any message has.
const shortestSecret = 4

// redact returns on one line what a chart or its engine said, without the values of properties and Secrets.
func (r *rendering) redact(err error) string {
	var forms []string
	var collect func(value any)
	collect = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, item := range value {
				collect(item)
			}
		case []any:
			for _, item := range value {
				collect(item)
			}
		case float64:
			collect(strconv.FormatFloat(value, 'f', -1, 64))
			collect(strconv.FormatFloat(value, 'g', -1, 64))
		case string:
			if len(value) >= shortestSecret {
				quoted := strconv.Quote(value)
				forms = append(forms, value, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value)))
			}
		}
	}
	collect(r.given)
	if r.Release != nil {
		for _, value := range r.Release.Generated {
			collect(value)
		}
		for _, answer := range r.Release.Answers {
			type secret struct{ Data map[string][]byte }
			var found struct {
				secret
				Items []secret
			}
			if answer.Kind != "Secret" || json.Unmarshal(answer.Object, &found) != nil {
				continue
			}
			for _, s := range append(found.Items, found.secret) {
				for _, value := range s.Data {
					collect(string(value))
				}
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, "[value]")
	}
	return strings.Join(strings.Fields(strings.NewReplacer(pairs...).Replace(err.Error())), " ")
}
