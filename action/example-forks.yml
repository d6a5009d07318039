# For pull requests from forks. It checks out only your default branch, and runs when a maintainer comments `/bugjury`
# or starts it by hand. A comment of `/bugjury dismiss ID REASON` starts it too, and counts if its author has write access.
# In place of `./`, name this repository and a release of it.
name: bugjury on request
on:
  issue_comment:
    types: [created]
  workflow_dispatch:
    inputs:
      pull-request:
        description: The number of the pull request
        required: true
permissions:
  contents: read
  pull-requests: write
jobs:
  hunt:
    if: >-
      github.event_name == 'workflow_dispatch' ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/bugjury') &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association))
    runs-on: ubuntu-latest
    concurrency:
      group: bugjury-${{ github.event.issue.number || inputs.pull-request }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: ./
        with:
          pull-request: ${{ github.event.issue.number || inputs.pull-request }}
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          max-cost: 5
