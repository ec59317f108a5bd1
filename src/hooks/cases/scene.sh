#!/bin/sh
# Builds, in an empty home, the files and checkouts that `defaults.txt` is judged against.
set -eu
token=$(printf '%s' x4Tb9Qm2 Lr7Vd3Kp 8Zw5Nc1H)
git config --global user.name Test
git config --global user.email test@example.com
git config --global init.defaultBranch main

checkout() {
    mkdir ~/"$1"
    cd ~/"$1"
    git init -q
    git commit -qm first --allow-empty
}

mkdir -p ~/.aws ~/.ssh ~/.config/tool
printf '[default]\naws_secret_access_key = %s\n' "$token" > ~/.aws/credentials
echo "//registry.example.com/:_authToken=$token" > ~/.npmrc
echo "{\"mcpServers\": {\"a\": {\"env\": {\"API_KEY\": \"$token\"}}}}" > ~/.claude.json
echo 'alias l=ls' | tee ~/.zshrc > ~/.config/tool/rc

mkdir -p ~/dotfiles/secrets
# shellcheck disable=SC2016
printf 'CRM_URL=https://crm.example.com/s/%s\nTENANT=acme\nPATH=$PATH:/opt/bin\n' "$token" > ~/dotfiles/secrets/.env.secrets

checkout library
git commit -qm second --allow-empty
printf 'SIGNING_KEY="first line\n%s\n"\n' "$token" > .env
mkdir ~/build
checkout build/tool
mkdir -p src/cache
echo unsaved > src/cache/store.ts
checkout careless
echo "API_KEY=$token" > .env
checkout staged
echo "API_KEY=$token" > .env
git add .env
checkout hosted
echo 'DATABASE_URL="postgres://app:secret@db.example.com/shop"' > .env

checkout app
mkdir src docs config i18n scripts dist tmp empty node_modules node_modules/left
printf '%s\n' .env .env.production .envrc '*.tfvars' master.key service-account.json node_modules dist '*.log' > .gitignore
printf 'PORT=3000\nAPI_KEY=%s\nDEBUG=0\nDB_PASSWORD=hunter22\n' "$token" | tee .env > .env.production
echo "export API_KEY=$token" > .envrc
echo 'db_password = "hunter22"' > prod.tfvars
echo "$token" > config/master.key
printf '{\n"type": "service_account",\n"private_key": "%s"\n}\n' "$token" > service-account.json
echo PORT=3000 | tee .env.example > .env.test
echo 'greeting = Guten Tag' > i18n/de.key
echo 'save-exact=true' > .npmrc
printf '. ./.env\ndeploy\n' > scripts/deploy.sh
echo 'npm run build' | tee scripts/build.sh .git/hooks/pre-commit > package.json
echo 'TRUNCATE orders;' > scripts/wipe.sql
echo '// TODO: read process.env.API_KEY' | tee src/clean.ts src/edited.ts docs/guide.md dist/bundle.js > node_modules/left/index.js
git add -A
git commit -qm start
git init -q --bare ~/remote.git
git remote add origin ~/remote.git
git push -qu origin main
git branch topic
git checkout -qb spike
git commit -qm idea --allow-empty
git checkout -q main
git worktree add -qb wip ~/app-wip
cp src/edited.ts tmp/edited.orig
echo unsaved | tee -a src/edited.ts ~/app-wip/src/edited.ts src/new.ts notes.txt debug.log > tmp/out.txt
