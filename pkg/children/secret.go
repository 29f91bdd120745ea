package children

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// secretForms returns a Secret's members as they are sent, and as they are digested: with no values, since anyone who
// reads metadata could test guesses against the digest.
func secretForms(rest []byte) (sent, public []byte, err error) {
	var content object
	if err = kjson.Unmarshal(rest, &content); err == nil {
		err = foldStringData(content)
	}
	if err != nil {
		return nil, nil, err
	}
	var whole, keys writer
	whole.write(content)
	if data, ok := content["data"].(object); ok {
		content["data"] = slices.Sorted(maps.Keys(data))
	}
	keys.write(content)
	return whole.text, keys.text, errors.Join(whole.err, keys.err)
}

// foldStringData does what the server would. Left to it, we would own keys of stringData, which it never stores, so
// none could be seen to drift or be removed.
func foldStringData(secret object) error {
	data, isMap := secret["data"].(object)
	plain, isPlainMap := secret["stringData"].(object)
	if !isMap && secret["data"] != nil || !isPlainMap && secret["stringData"] != nil {
		return errors.New("data and stringData must be maps")
	}
	folded := object{}
	for key, value := range data {
		text, ok := value.(string)
		raw, err := base64.StdEncoding.DecodeString(text)
		if !ok || err != nil {
			return fmt.Errorf("data[%s] is not base64", key)
		}
		folded[key] = base64.StdEncoding.EncodeToString(raw)
	}
	for key, value := range plain {
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf("stringData[%s] is no string: quote it", key)
		}
		folded[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	delete(secret, "stringData")
	if delete(secret, "data"); len(folded) > 0 {
		secret["data"] = folded
	}
	return nil
}
