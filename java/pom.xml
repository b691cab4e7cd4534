<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>keyway</groupId>
  <artifactId>keyway-jdbc</artifactId>
  <version>0.1.0</version>
  <name>Keyway JDBC driver</name>
  <description>A JDBC 4.3 driver for tablespaces that are split by key</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
    </license>
  </licenses>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2027-01-01T00:00:00Z</project.build.outputTimestamp>
    <!-- This machine's native library. -->
    <keyway.library>${project.basedir}/../target/driver/libkeyway_jni.so</keyway.library>
    <!-- Libraries for other platforms, each in a folder such as macos-aarch64. It need not exist. -->
    <keyway.libraries>${project.basedir}/native</keyway.libraries>
    <!-- The server that the tests start. -->
    <keyway.program>${project.basedir}/../target/debug/keyway</keyway.program>
    <spring.version>7.0.11</spring.version>
  </properties>

  <dependencies>
    <!-- For the dialect, which only Hibernate loads. -->
    <dependency>
      <groupId>org.hibernate.orm</groupId>
      <artifactId>hibernate-core</artifactId>
      <version>7.4.17.Final</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <finalName>keyway-jdbc</finalName>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <version>3.2.0</version>
        <executions>
          <execution>
            <id>native-libraries</id>
            <phase>process-resources</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <!-- The same names as Library.platform(). -->
                <condition property="system" value="macos"><os family="mac"/></condition>
                <condition property="system" value="linux-musl"><available file="/etc/alpine-release"/></condition>
                <condition property="system" value="windows" else="linux"><os family="windows"/></condition>
                <condition property="processor" value="x86_64" else="${os.arch}"><os arch="amd64"/></condition>
                <property name="folder" value="${project.build.outputDirectory}/keyway/jdbc/bridge"/>
                <basename property="library" file="${keyway.library}"/>
                <delete failonerror="false"><fileset dir="${folder}" includes="*-*/*"/></delete>
                <copy todir="${folder}">
                  <fileset dir="${keyway.libraries}" includes="*-*/*keyway_jni.*" erroronmissingdir="false"/>
                </copy>
                <copy file="${keyway.library}" tofile="${folder}/${system}-${processor}/${library}" overwrite="true"/>
                <copy todir="${project.build.outputDirectory}/META-INF">
                  <fileset file="${project.basedir}/../LICENSE"/>
                  <!-- `make jar` writes it. -->
                  <fileset dir="${project.build.directory}" includes="THIRD-PARTY-LICENSES"/>
                </copy>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
          </compilerArgs>
          <proc>none</proc>
          <useModulePath>false</useModulePath>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
      </plugin>
      <plugin>
        <artifactId>maven-source-plugin</artifactId>
        <version>3.3.1</version>
        <executions>
          <execution>
            <goals>
              <goal>jar-no-fork</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-javadoc-plugin</artifactId>
        <version>3.12.0</version>
        <configuration>
          <doclint>all,-missing</doclint>
          <quiet>true</quiet>
          <sourceFileIncludes>keyway/jdbc/Keyway*.java,keyway/jdbc/Route.java,keyway/jdbc/package-info.java</sourceFileIncludes>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>jar</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.1.4</version>
      </plugin>
      <!-- Every test runs against the finished jar, so Failsafe runs them all. -->
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <skip>true</skip>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <includes>
            <include>**/*Test.java</include>
          </includes>
          <useModulePath>false</useModulePath>
          <!-- Spark needs the opened packages. Tests of the bare jar run in JVMs of their own. -->
          <argLine>
            -XX:TieredStopAtLevel=1 --enable-native-access=ALL-UNNAMED
            --add-opens=java.base/sun.nio.ch=ALL-UNNAMED --add-opens=java.base/java.nio=ALL-UNNAMED
            --add-opens=java.base/sun.util.calendar=ALL-UNNAMED
          </argLine>
          <systemPropertyVariables>
            <keyway.program>${keyway.program}</keyway.program>
            <keyway.jar>${project.build.directory}/keyway-jdbc.jar</keyway.jar>
            <keyway.project>${project.basedir}/..</keyway.project>
          </systemPropertyVariables>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- Apart, so that a build with -Dmaven.test.skip does not download them. -->
    <profile>
      <id>tests</id>
      <activation>
        <property>
          <name>!maven.test.skip</name>
        </property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>org.junit.jupiter</groupId>
          <artifactId>junit-jupiter</artifactId>
          <version>5.14.5</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>com.google.code.gson</groupId>
          <artifactId>gson</artifactId>
          <version>2.13.2</version>
          <scope>test</scope>
        </dependency>

        <!-- The clients that the tests drive. -->
        <dependency>
          <groupId>com.zaxxer</groupId>
          <artifactId>HikariCP</artifactId>
          <version>7.1.0</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>org.springframework</groupId>
          <artifactId>spring-jdbc</artifactId>
          <version>${spring.version}</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>org.springframework</groupId>
          <artifactId>spring-context</artifactId>
          <version>${spring.version}</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>org.jooq</groupId>
          <artifactId>jooq</artifactId>
          <!-- The last line that runs on Java 17. -->
          <version>3.19.40</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>org.mybatis</groupId>
          <artifactId>mybatis</artifactId>
          <version>3.5.19</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>sqlline</groupId>
          <artifactId>sqlline</artifactId>
          <version>1.12.0</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-sql_2.13</artifactId>
          <version>4.3.0</version>
          <scope>test</scope>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
