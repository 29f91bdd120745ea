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

// redact takes the properties' values out of a message that a chart or its engine wrote.
func redact(message string, properties json.RawMessage) string {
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
	var given any
	_ = json.Unmarshal(properties, &given) // What is not JSON never reaches a template.
	collect(given)
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, "[value]")
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
