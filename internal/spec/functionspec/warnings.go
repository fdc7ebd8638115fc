package functionspec

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
)

// maxReferences is how many of one value are examined.
const maxReferences = 100

// variableReference matches $(NAME), and the $$ that escapes one in a pod.
var variableReference = regexp.MustCompile(`\$\$|\$\(([^)]+)\)`)

// Warnings returns what in a valid spec will not do as it seems to.
func Warnings(spec *v1alpha1.FunctionSpec) (warnings []string) {
	earlier := map[string]bool{}
	for i, v := range spec.Env {
		for _, match := range variableReference.FindAllStringSubmatch(v.Value, maxReferences) {
			if earlier[match[1]] {
				warnings = append(warnings, fmt.Sprintf("%s: %s is passed as it is, and not expanded as in a pod; join the values in the function's code",
					field.NewPath("spec", "env").Index(i).Child("value"), match[0]))
				break
			}
		}
		earlier[v.Name] = true
	}
	return warnings
}
