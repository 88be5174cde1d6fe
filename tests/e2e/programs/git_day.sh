#!/bin/bash
# A day of work with git. It prints all that the day leaves, with no path of its own.
set -eu
export GIT_AUTHOR_DATE='2020-01-01T00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00Z'
git() { command git -c protocol.file.allow=always -c advice.detachedHead=false "$@"; }
commit() { git add -A && git commit -qm "$1"; }
top=$PWD

git init -q --bare origin.git
git init -q library
(cd library && echo library >library.c && commit Library)
git init -q project
cd project
git config user.email dev@example.com
mkdir -p src docs .vscode
echo one >src/one && echo docs >docs/index && echo '{}' >.vscode/extensions.json
commit First
git remote add origin ../origin.git
git push -q -u origin main
git remote rename origin upstream
git remote rename upstream origin

git clone -q ../origin.git ../second
(cd ../second && git switch -qc topic && echo two >src/two && commit Two && git push -q -u origin topic)
git fetch -q
git switch -q topic
git branch -m topic feature
git switch -q main
echo three >src/three && commit Three
git merge -q --no-edit feature
git branch -qd feature
git switch -qc side HEAD~1
echo four >src/four && commit Four
git rebase -q main
echo changed >src/one
git stash -q
git switch -q main
git cherry-pick side >/dev/null
git stash pop -q
commit Changed

git worktree add -q -b hotfix ../hotfix
(cd ../hotfix && echo five >src/five && commit Five)
git worktree add -q --detach ../brief
git worktree move ../brief ../briefer
git worktree remove ../briefer
git submodule --quiet add "$top/library" libs/library
commit Submodule
git lfs install --local >/dev/null
git lfs track '*.bin' >/dev/null
echo large >data.bin && commit Large
git push -q origin main >/dev/null
git clone -q --recurse-submodules ../origin.git ../third
(cd ../second && git switch -q main && git pull -q && git submodule --quiet update --init)
(cd ../third && git sparse-checkout set src libs && git submodule --quiet deinit -f --all)
git gc -q
git clone -q ../library nested && git init -q scratch/deep && echo junk >junk
git clean -qffdx
git remote add spare ../second && git remote remove spare
cd ..
cp -a library copy && mv copy moved
git clone -q library gone && rm -rf gone

for folder in origin.git library moved project project/libs/library hotfix second third; do
    echo "== $folder"
    git -C $folder for-each-ref
    git -C $folder config --list --local | sort
    [ $folder = origin.git ] || git -C $folder status --short --branch
done | sed "s,$top,TOP,g"
find . -name .git -prune -o -path ./origin.git -prune -o -printf '%p %y %m\n' | sort
find . -name .git -prune -o -path ./origin.git -prune -o -type f -exec cksum {} + | sort
ls project/.git/hooks
