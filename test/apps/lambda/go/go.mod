// A module of its own keeps aws-lambda-go out of the product's dependencies.
module simmer.dev/simmer/test/apps/lambda/go

go 1.26

require github.com/aws/aws-lambda-go v1.55.1
