#!/usr/bin/env bash
# maven.sh archive|git [ARGUMENTS OF MAKE]: installs the jar, from the archive of `make archive` or from a clone of the
# last commit, and then a new Maven project queries a node through it.
# shellcheck source=tests/install/user.sh
. "$(dirname "$0")/user.sh"

# Not the user's own Maven repository.
export MAVEN_OPTS=-Dmaven.repo.local=$cache/install/maven
rm -rf "$cache/install/maven/keyway"
tar --extract --file "$(archive)" --strip-components 1

case $1 in
archive)
    mvn --batch-mode --quiet org.apache.maven.plugins:maven-install-plugin:3.1.4:install-file -Dfile=lib/keyway-jdbc.jar
    ;;
git)
    git clone --quiet "file://$repository" keyway
    make --directory keyway install-jar "${@:2}"
    rm -rf keyway
    ;;
esac
rm -r lib
serve bin/keyway

mkdir -p cities/src/main/java
cd cities
cp ../world/Demo.java src/main/java
cat >pom.xml <<TEXT
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>cities</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>$(example install.md xml)</dependencies>
</project>
TEXT
mvn --batch-mode --quiet compile org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath \
    -Dmdep.outputFile=libraries
# The driver brings nothing else with it.
[[ $(<libraries) != *:* ]]
shows Kabul java -cp "target/classes:$(<libraries)" Demo "jdbc:keyway://$address/world"
echo "maven: 1 passed, 0 failed"
