package podmeta

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

const minBackfillRate, maxBackfillRate = 0.01, 1000

// setter parses the text of one ConfigMap key into its setting.
type setter func(text string) error

var errEmptyRestriction = errors.New("is empty; remove the key if nothing is to be restricted")

func oneOf[T ~string](to *T, allowed ...T) setter {
	return func(text string) error {
		if *to = T(strings.TrimSpace(text)); !slices.Contains(allowed, *to) {
			return fmt.Errorf("%s is not one of %q", excerpt(text), allowed)
		}
		return nil
	}
}

func boolean(to *bool) setter {
	return func(text string) (err error) {
		if *to, err = strconv.ParseBool(strings.TrimSpace(text)); err != nil {
			return fmt.Errorf("%s is not true or false", excerpt(text))
		}
		return nil
	}
}

func rate(to *float64) setter {
	return func(text string) (err error) {
		// Put this way round, the test also refuses NaN.
		if *to, err = strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && *to >= minBackfillRate && *to <= maxBackfillRate {
			return nil
		}
		return fmt.Errorf("%s is not a number of pods a second from %v to %v", excerpt(text), minBackfillRate, maxBackfillRate)
	}
}

// word accepts an empty text, which means none.
func word(to *string, check func(string) error) setter {
	return func(text string) error {
		if *to = strings.TrimSpace(text); *to == "" {
			return nil
		}
		return check(*to)
	}
}

var yamlListStart = regexp.MustCompile(`^\s*(\[|#|-\s)`)

// list accepts a YAML list, or items separated by commas or white space.
func list(to *[]string, check func(string) error) setter {
	return func(text string) error {
		var items []string
		if !yamlListStart.MatchString(text) {
			items = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		} else if err := decodeYAML(text, &items); err != nil {
			return err
		}
		for _, item := range items {
			if err := check(item); err != nil {
				return err
			}
		}
		*to = sortedSet(items)
		return nil
	}
}

// restriction is a list whose absence means everything, so that an empty one,
// as a template's unset variable leaves it, must not pass for absent.
func restriction(to *[]string, check func(string) error) setter {
	return func(text string) error {
		if err := list(to, check)(text); err != nil {
			return err
		}
		if len(*to) == 0 {
			return errEmptyRestriction
		}
		return nil
	}
}

func selector(to *labels.Selector, canonical *string) setter {
	return func(text string) error {
		parsed, err := labels.Parse(text)
		if err != nil {
			return fmt.Errorf("%s is not a label selector such as 'team=ml,tier in (a,b)': %w", excerpt(text), err)
		}
		if parsed.Empty() {
			return errEmptyRestriction
		}
		*to, *canonical = parsed, parsed.String()
		return nil
	}
}

func ruleList(to *[]rule) setter {
	return func(text string) error {
		var rules []rule
		if err := decodeYAML(text, &rules); err != nil {
			return err
		}
		if len(rules) > maxRules {
			return fmt.Errorf("more than the limit of %d rules", maxRules)
		}
		for _, r := range rules {
			if len(r.Fill) == 0 {
				r.Fill = nil // "fill: []" is the same version as no fill
			}
			*to = append(*to, r)
		}
		return nil
	}
}

var (
	unknownField = regexp.MustCompile(`field (.*) not found in type \S+`)
	goTypes      = strings.NewReplacer(
		"cannot unmarshal", "cannot use", "!!map", "a map", "!!seq", "a list", "!!str", "the text",
		"into []podmeta.rule", "as a list of rules", "into podmeta.rule", "as a rule",
		"into []podmeta.reading", "as a list of sources", "into podmeta.reading", "as a source such as {label: KEY}",
		"into []podmeta.podKey", "as a list of keys", "into podmeta.podKey", "as a key such as {label: KEY}",
		"into string", "as text", "into bool", "as true or false",
	)
)

// decodeYAML refuses unknown fields, duplicate keys and a second document.
func decodeYAML[T any](text string, to *T) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(to)
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		message := goTypes.Replace(unknownField.ReplaceAllString(typeErr.Errors[0], `unknown field "$1"`))
		if !strings.Contains(text, "\n") {
			message = strings.TrimPrefix(message, "line 1: ")
		}
		return errors.New(message)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !errors.Is(decoder.Decode(&yaml.Node{}), io.EOF) {
		return errors.New("has more text after the list")
	}
	return nil
}

// A pattern that could match no namespace is a typo, and in an exclusion it
// would widen the scope.
var soundPattern = regexp.MustCompile(`^[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?$`)

func checkPattern(pattern string) error {
	if !soundPattern.MatchString(pattern) {
		return fmt.Errorf("%s is not a namespace name or pattern; use lower-case letters, digits, '-' and the wildcards * and ?", excerpt(pattern))
	}
	return nil
}

func checkSchedulerName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%s is not a scheduler name; use lower-case letters, digits, '-' and '.'", excerpt(name))
	}
	return nil
}

func checkQueue(queue string) error {
	if strings.ContainsAny(queue, `"'[]{}`) || strings.ContainsFunc(queue, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
		return fmt.Errorf("%s is not a queue name: it has white space, quotes or brackets", excerpt(queue))
	}
	return nil
}
