# A job for .gitlab-ci.yml. It needs three CI/CD variables, of which the first two should be masked:
#   GITLAB_TOKEN        an access token with the scope `api` and the Developer role
#   ANTHROPIC_API_KEY   or another provider's key
#   BUGJURY_DOWNLOADS   the URL of the folder that holds a release's files
bugjury:
  image: buildpack-deps:trixie-scm # Any image with git and curl will do. Experiments also need your toolchain.
  rules:
    # A fork's pipeline is written by the fork, so it must never run with these variables.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
    # For a fork, run a pipeline on the default branch, with MERGE_REQUEST set to the number.
    - if: $CI_PIPELINE_SOURCE == "web" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $MERGE_REQUEST
  variables:
    GIT_DEPTH: "0"
    BUGJURY_FAIL_ON: high
  resource_group: bugjury-$CI_MERGE_REQUEST_IID$MERGE_REQUEST
  cache:
    key: bugjury-$CI_MERGE_REQUEST_IID$MERGE_REQUEST
    paths: [.git/bugjury]
    when: always
  before_script:
    - curl --fail --silent --show-error --location --output /tmp/install.sh "$BUGJURY_DOWNLOADS/install.sh"
    - BUGJURY_PREFIX=/usr/local sh /tmp/install.sh
  script:
    - bugjury hunt "mr:${CI_MERGE_REQUEST_IID:-$MERGE_REQUEST}" --post --format gitlab > gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
