package functionspec

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/configuration"
)

const maxBuildTimeoutHours = 6 // +limit=build-timeout-max-hours

// build leaves the security context to the namespace's policies, which check the build's pod.
func build(b *v1alpha1.Build, at *field.Path) field.ErrorList {
	if b == nil {
		return nil
	}
	errs := duration(b.Timeout, maxBuildTimeoutHours, at.Child("timeout"))
	if b.Image != "" {
		errs = append(errs, image(b.Image, at.Child("image"))...)
	}
	errs = append(errs, command(b.Command, at.Child("command"))...)
	for i, v := range b.Env {
		if v.Name == "SRC_PKG" || v.Name == "DEPLOY_PKG" {
			errs = append(errs, field.Invalid(at.Child("env").Index(i).Child("name"), v.Name, "is set by Simmer; remove it"))
		}
	}
	folders := map[string]bool{}
	for i, mount := range b.Secrets {
		folder, _ := configuration.Folder(configuration.Secret, "<namespace>", mount)
		if folders[folder] {
			errs = append(errs, field.Invalid(at.Child("secrets").Index(i).Child("mountPath"), mount.MountPath, "a build needs a folder for each Secret; choose another"))
		}
		folders[folder] = true
	}
	if b.Resources != nil {
		for name, limit := range b.Resources.Limits {
			if request := b.Resources.Requests[name]; request.Cmp(limit) > 0 {
				errs = append(errs, field.Invalid(at.Child("resources", "requests").Key(string(name)), request.String(), "must not be above the limit, which is "+limit.String()))
			}
		}
	}
	return errs
}
